"""The compiled loops. They allocate nothing: their callers own all memory."""
