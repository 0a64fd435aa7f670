"""The ahead-of-time compiler of the kernels. Nothing here is imported at run time."""
