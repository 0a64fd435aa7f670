"""Exposing option groups as the keyword arguments of public functions."""

import functools
import inspect
import textwrap
from annotationlib import Format, get_annotations
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import fields
from typing import Any
lazy from difflib import get_close_matches

from closedsets_core.errors import format_keywords
from closedsets_core.options import OptionSpec, get_option_specs

_DOCSTRING_WIDTH = 88


def accept_options[Function: Callable[..., Any]](
    *groups: type, only: Collection[str] | None = None, omit: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Return a decorator for a function that takes the options of `groups` as `**options`.

    Each option that is in `only` and not in `omit` is added to the signature and the docstring, so
    that `help` shows it and notebooks complete it. Any other keyword raises `TypeError`. The
    function receives only the keywords that its caller passed, unparsed.
    """

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function, annotation_format=Format.STRING)
        *named, _ = signature.parameters.values()
        parameters = {parameter.name: parameter for parameter in named}
        specs: dict[str, OptionSpec] = {}
        for parameter, spec in _iter_option_parameters(groups):
            if parameter.name not in omit and (only is None or parameter.name in only):
                parameters.setdefault(parameter.name, parameter)
                specs.setdefault(parameter.name, spec)

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            check_keywords(function.__name__, keywords, parameters)
            return function(*arguments, **keywords)

        call.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        entries = "\n".join(_format_docstring_entry(*entry) for entry in specs.items())
        call.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{entries}"
        return call

    return decorate


def check_keywords(function_name: str, keywords: Iterable[str], valid: Collection[str]) -> None:
    """Raise `TypeError`, with the closest match, if one of `keywords` is not in `valid`."""
    for keyword in keywords:
        if keyword not in valid:
            matches = get_close_matches(keyword, valid, n=1)
            suggestion = f". Did you mean {matches[0]!r}?" if matches else ""
            raise TypeError(
                f"{function_name}() got an unexpected keyword argument {keyword!r}{suggestion}"
            )


def _iter_option_parameters(
    groups: Iterable[Any],
) -> Iterator[tuple[inspect.Parameter, OptionSpec]]:
    """Yield each option of `groups` as a parameter, annotated with what its parser accepts."""
    for group in groups:
        specs = get_option_specs(group)
        for field in fields(group):
            if spec := specs.get(field.name):
                annotation = get_annotations(spec.parse).get("value") if spec.parse else None
                if annotation not in (None, Any) and field.default is None:
                    annotation |= None
                kind = inspect.Parameter.KEYWORD_ONLY
                yield (
                    inspect.Parameter(
                        field.name, kind, default=field.default, annotation=annotation or field.type
                    ),
                    spec,
                )


def _format_docstring_entry(name: str, spec: OptionSpec) -> str:
    text = spec.render_help(format_keywords)
    if spec.choices:
        text += f"; one of {', '.join(map(repr, spec.choices))}"
    heading = f"{name}={spec.metavar}" if spec.metavar and spec.metavar in text.split() else name
    return textwrap.fill(
        f"{heading}: {text}", _DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
    )
