"""The two mining algorithms, behind one interface."""
