"""The interface through which a run reports its progress and warnings."""

from closedsets_core.errors import MessagePart


class Progress:
    """Ignores all reports; subclasses display them. Every method may be called from any thread."""

    def start_stage(self, name: str, total: float | None = None, unit: str = "") -> None:
        """Start the stage `name`, which has `total` units of work if that is known."""

    def advance(self, amount: float) -> None:
        """Add `amount` units to the completed work of the current stage."""

    def warn(self, *parts: MessagePart) -> None:
        """Report the `Message` that `parts` form."""
