"""Markdown tables of times, ratios and targets."""

from collections.abc import Iterable, Sequence

from scripts.bench.measure import MIB


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each of `rows` as soon as it is produced, below `title` and `columns`."""
    print(f"\n### {title}\n")
    _print_row(columns)
    _print_row(["---"] * len(columns))
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[object]) -> None:
    strings = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    print("|", " | ".join(string.replace("|", r"\|") for string in strings), "|", flush=True)


def format_seconds(seconds: float) -> str:
    return f"{seconds:.3f} s" if seconds < 1 else f"{seconds:.2f} s"


def format_mebibytes(byte_count: int) -> str:
    return f"{byte_count / MIB:,.0f} MiB"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def format_min_target(ratio: float, min_ratio: float) -> str:
    return format_target(ratio >= min_ratio, f"≥ {min_ratio:g}\N{MULTIPLICATION SIGN}")


def format_max_target(ratio: float, max_ratio: float) -> str:
    return format_target(ratio <= max_ratio, f"≤ {max_ratio:g}\N{MULTIPLICATION SIGN}")


def format_memory_target(peak_bytes: int, limit_bytes: int) -> str:
    return format_target(peak_bytes <= limit_bytes, f"≤ {format_mebibytes(limit_bytes)}")


def format_target(is_met: bool, target: str) -> str:
    return f"{target} met" if is_met else f"{target} **missed**"
