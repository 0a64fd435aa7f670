"""The K-th greatest of a stream of numbers."""

from typing import Any

import numpy as np


class TopValues:
    """Keeps the `top` greatest values as a histogram, because `top` may exceed the memory."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._values = self._pending = np.empty(0, np.int64)
        self._frequencies: np.ndarray = np.empty(0)

    def add(self, values: np.ndarray) -> Any:
        """Add `values`. Returns the result of `flush` if enough are pending, or else None."""
        self._pending = np.concatenate([self._pending, values])
        return self.flush() if len(self._pending) > len(self._values) // 16 else None

    def flush(self) -> Any:
        """Return the `top`-th greatest value so far, or None if there are fewer values."""
        distinct, indices = np.unique(np.append(self._values, self._pending), return_inverse=True)
        frequencies = np.bincount(
            indices, np.append(self._frequencies, np.ones(len(self._pending)))
        )
        size = int(np.searchsorted(frequencies[::-1].cumsum(), self._top)) + 1
        self._values, self._frequencies = distinct[-size:], frequencies[-size:]
        self._pending = self._pending[:0].copy()
        return self._values[0].item() if size <= len(distinct) else None
