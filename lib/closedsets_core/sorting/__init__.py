"""The external sort of itemsets, which is also the merge of the partitions' results."""
