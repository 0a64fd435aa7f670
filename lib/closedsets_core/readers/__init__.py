"""Files, frames and lists, read into blocks of labelled baskets."""
