"""The depth-first search. Read `frames.py` first, and then `depth_first.py`."""
