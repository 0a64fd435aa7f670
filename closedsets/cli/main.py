"""The entry point: dispatching to a subcommand, and turning errors into exit statuses."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

lazy import shtab

import closedsets
from closedsets.cli.arguments import CommandParser
from closedsets.cli.startup import import_numpy
from closedsets_core.errors import InputError, RunError, format_flags
lazy from closedsets.progress import print_message
lazy from closedsets_core.runtime.resource_errors import to_resource_error

# Each name is a module of this package, with `EXAMPLE`, `add_arguments` and `run`.
COMMANDS = {
    "mine": "find the frequent closed itemsets",
    "rules": "find association rules",
    "recommend": "recommend items for baskets, by the rules of a saved result",
    "contrast": "find the itemsets that explain an outcome",
    "report": "write an HTML report",
    "inspect": "show how the input is read, and help to choose a threshold",
}
_RUN_ERROR_STATUS, _INPUT_ERROR_STATUS, _INTERRUPTED_STATUS = 1, 2, 130


def build_parser(commands: Sequence[str] = tuple(COMMANDS)) -> CommandParser:
    """Return the parser. Only `commands` get their arguments, which avoids importing the others."""
    parser = CommandParser(
        prog="closedsets",
        description="Find every frequent closed itemset in a set of baskets.",
        epilog="example:\n  closedsets mine baskets.csv --min-support 1% -o itemsets.csv",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {closedsets.__version__}")
    parser.add_argument(
        "--completion",
        action=_PrintCompletion,
        choices=["bash", "zsh", "tcsh"],
        help="print a script for shell completion",
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, usage="%(prog)s INPUT... [OPTIONS]")
        if name in commands:
            module = import_module(f"closedsets.cli.{name}")
            example = module.EXAMPLE.replace("\n", "\n  ")
            subparser.description = f"{summary[0].upper()}{summary[1:]}.\n\nexample:\n  {example}"
            module.add_arguments(subparser)
    return parser


class _PrintCompletion(argparse.Action):
    def __call__(self, parser: object, namespace: object, shell: object, _: object = None) -> None:
        print(shtab.complete(build_parser(), str(shell)))
        raise SystemExit


def run_command(argv: Sequence[str]) -> int:
    """Run the command line `argv`, without the program's name, and return its exit status."""
    try:
        commands = [argument for argument in argv if argument in COMMANDS][:1]
        arguments = build_parser(commands).parse_args(argv)
        import_numpy()
        import_module(f"closedsets.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return 0  # The reader, such as `head`, needs no more output.
    except KeyboardInterrupt:
        return _report_failure("Interrupted.", _INTERRUPTED_STATUS)
    except InputError as error:
        return _report_failure(error.render(format_flags), _INPUT_ERROR_STATUS)
    except RunError as error:
        return _report_failure(error.render(format_flags), _RUN_ERROR_STATUS)
    except MemoryError:
        message = "The system is out of memory. Set a lower --memory."
        return _report_failure(message, _RUN_ERROR_STATUS)
    except OSError as error:
        return _report_failure(_format_os_error(error), _RUN_ERROR_STATUS)
    return 0


def _format_os_error(error: OSError) -> str:
    if resource_error := to_resource_error(error):
        return resource_error.render(format_flags)
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."


def _report_failure(message: str, status: int) -> int:
    print_message(f"closedsets: {message}")
    return status


def _replace_closed_streams() -> None:
    """Occupy closed standard descriptors, which other files would otherwise reuse.

    Standard output is opened read-only, so that writing results to it still fails.
    """
    for name, flags in {"stdin": os.O_RDONLY, "stdout": os.O_RDONLY, "stderr": os.O_WRONLY}.items():
        if getattr(sys, name) is None:
            setattr(
                sys, name, os.fdopen(os.open(os.devnull, flags), "r" if name == "stdin" else "w")
            )


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit the process with its status."""
    _replace_closed_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A hangup must also cancel a cluster's job, unless the run is under nohup.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # No BLAS is used, and its threads would spin during start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator retains tens of MiB, which would count against the memory limit.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports create many objects and no garbage.
    gc.set_threshold(200_000)
    status = run_command(sys.argv[1:])
    # Output and cleanup are complete. Interpreter shutdown would take as long as a small job.
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)
