"""What all jobs share: the base classes, the record format and the job chain."""
