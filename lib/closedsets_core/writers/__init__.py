"""Output formats for results. `files.write_result` selects one."""
