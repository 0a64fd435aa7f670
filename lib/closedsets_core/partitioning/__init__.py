"""The division of the search into partitions, and their assignment to reducers."""
