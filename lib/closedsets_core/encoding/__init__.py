"""From labels to ranks: label counting, the F-list, and the encoding of baskets."""
