"""Translation of operating system errors that mean a lack of disk space or file descriptors."""

import errno

from closedsets_core.errors import Option, RunError


def to_resource_error(error: OSError) -> RunError | None:
    """Return a `RunError` with a remedy for `error`, or None if `error` has another cause."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return RunError(
            f"{error.strerror}. Free disk space, or move the output and ",
            Option("work_dir"),
            " to a larger disk.",
        )
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return RunError("Too many files are open. Raise the limit with ulimit -n.")
    return None
