"""Memory limits, spill files, serialization and threads."""
