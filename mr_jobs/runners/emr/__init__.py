"""The EMR runner."""
