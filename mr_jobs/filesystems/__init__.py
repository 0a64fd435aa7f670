"""The file systems through which the driver and the tasks access files."""
