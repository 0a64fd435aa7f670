"""The input of a pipeline: listing and sampling it, and dividing it among mappers."""
