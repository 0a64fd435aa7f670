"""Mining one partition with the search kernel, on threads and within a memory limit."""
