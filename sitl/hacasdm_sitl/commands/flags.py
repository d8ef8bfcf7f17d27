"""Options as flags and as keywords. Options are frozen dataclasses: a field is a flag, or a further group of them."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec

from hacasdm_runtime.console import to_json
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.report.invocation import Invocation

Options = TypeVar("Options")

_OF_THE_RUN = frozenset({"episodes", "first_episode", "updates", "jobs", "json", "out", "min_success"})
"""These choose the episodes and say what becomes of them. Every other flag is needed to fly one again."""


def values_of(*groups: Any) -> dict[str, Any]:
    """Each flag's value, by its name in Python."""
    found: dict[str, Any] = {}
    for group in groups:
        for field in fields(group):
            value = getattr(group, field.name)
            found |= values_of(value) if is_dataclass(value) else {field.name: value}
    return found


def with_keywords(group: Options, keywords: Mapping[str, Any]) -> Options:
    """`group` with those of the `keywords` that name its flags, each checked and converted as its type says."""
    assert is_dataclass(group) and not isinstance(group, type)
    changes = {}
    for name, kind in get_type_hints(type(group)).items():
        if is_dataclass(inner := getattr(group, name)):
            changes[name] = with_keywords(inner, keywords)
        elif name in keywords:
            try:
                changes[name] = msgspec.json.decode(
                    to_json(keywords[name]), type=kind, dec_hook=lambda cls, text: cls(text)
                )
            except msgspec.ValidationError as error:
                raise InputError(f"{name}={keywords[name]!r}: {error}") from None
    return replace(group, **changes)


def invocation_of(command: str, *groups: Any, min_success: float | None = None) -> Invocation:
    """What a report says of the command that was given these options."""
    values, defaults = values_of(*groups), values_of(*(type(group)() for group in groups))
    changed = (name for name, value in values.items() if name not in _OF_THE_RUN and value != defaults[name])
    words = [word for name in changed for word in _spell(name, values[name], defaults[name])]
    settings = {_flag(name, defaults[name]): _shown(value, defaults[name]) for name, value in values.items()}
    return Invocation(command, tuple(words), settings, values["first_episode"], min_success)


def _flag(name: str, default: object) -> str:
    return f"--{'no-' * (default is True)}{name.replace('_', '-')}"


def _words(value: object) -> list[str]:
    """Paths are made absolute, so that the command runs in any folder."""
    values = value if isinstance(value, tuple) else (value,)
    return [str(one.absolute() if isinstance(one, Path) else one) for one in values]


def _spell(name: str, value: object, default: object) -> Iterator[str]:
    flag, words = _flag(name, default), _words(value)
    if isinstance(value, bool):
        yield flag
    elif isinstance(value, tuple) and default != ():  # one flag with several values, not a flag that is repeated
        yield from (flag, *words)
    else:
        for word in words:
            yield from (f"{flag}={word}",) if word.startswith("-") else (flag, word)


def _shown(value: object, default: object) -> str:
    if value is None or value == () or (isinstance(value, bool) and value == default):
        return ""
    return "given" if isinstance(value, bool) else " ".join(_words(value))
