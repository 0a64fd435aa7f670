"""Conversion between Python labels and bytes, which preserves the labels' type."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from closedsets_core.errors import InputError


def _to_builtin(label: Any) -> Any:
    """Convert a NumPy scalar to the equivalent Python value."""
    return label.item() if isinstance(label, np.number | np.character | np.bool_) else label


def get_label_type(label: Any) -> type:
    return type(_to_builtin(label))


def _encode_text(label: Any) -> bytes:
    try:
        return str(label).encode()
    except UnicodeEncodeError:
        raise InputError(f"The label {label!a} is not valid Unicode.") from None


class LabelCodec:
    """Encodes labels of type `label_type` as their `str`, in UTF-8.

    Labels other than strings and integers cannot be parsed from their text, so they are stored.
    """

    def __init__(self, label_type: type = str) -> None:
        self.label_type = label_type
        self._labels_by_text: dict[bytes, Any] = {}
        self._texts_by_label: dict[Any, bytes] = {}

    def encode(self, label: Any) -> bytes:
        """Encode a `label` from a query. An integer also matches a string of the same digits."""
        label = _to_builtin(label)
        if type(label) is self.label_type and label in self._texts_by_label:
            return self._texts_by_label[label]
        if type(label) is not self.label_type and (self.label_type, type(label)) != (str, int):
            raise InputError(
                f"The labels are of type {self.label_type.__name__}, but {label!r} is not."
            )
        return _encode_text(label)

    def decode(self, labels: list[bytes]) -> list[Any]:
        if self.label_type is str:
            return list(map(bytes.decode, labels))
        return list(
            map(int if self.label_type is int else self._labels_by_text.__getitem__, labels)
        )

    def register(self, labels: Iterable[Any]) -> list[bytes]:
        """Encode `labels` from the input, so that `decode` can restore them."""
        return [self._register_label(_to_builtin(label)) for label in labels]

    def check(self, label: Any) -> None:
        """Raise InputError if `label` is a missing value, or is not of type `label_type`."""
        if label is None or (label == label) is not True:
            raise InputError(f"A basket contains {label!r}, which is not a label. Remove it.")
        if type(label) is not self.label_type:
            raise InputError(
                f"The labels mix {self.label_type.__name__} with {type(label).__name__}, such as "
                f"{label!r}. Convert them all to one type."
            )

    def _register_label(self, label: Any) -> bytes:
        self.check(label)
        if self.label_type in (str, int):
            return _encode_text(label)
        try:
            # Equal labels are one item, even if their texts differ.
            text = self._texts_by_label.setdefault(label, _encode_text(label))
        except TypeError:
            raise InputError(
                f"A {self.label_type.__name__} cannot be a label. Use strings, numbers or tuples."
            ) from None
        if self._labels_by_text.setdefault(text, label) != label:
            raise InputError(f"Two different labels print as {label}. Convert them to strings.")
        return text
