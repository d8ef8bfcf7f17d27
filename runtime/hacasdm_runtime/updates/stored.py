"""The small JSON documents of updates, each of which carries the format's version."""

from typing import TypeVar

import msgspec

from hacasdm_runtime.errors import InputError

FORMAT_VERSION = 1

T = TypeVar("T")


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    """A document with a version."""

    format_version: int = FORMAT_VERSION


def read_json(text: bytes, kind: type[T], source: object) -> T:
    """Decode and check JSON. `source` names it in the error."""
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{source}: damaged: {error}") from None


def read_stored(text: bytes, kind: type[T], source: object) -> T:
    """`read_json` for a `Stored`, which is refused by its version first."""
    if (version := read_json(text, Stored, source).format_version) != FORMAT_VERSION:
        raise InputError(f"{source}: its format is version {version}, and this hacasdm reads version {FORMAT_VERSION}")
    return read_json(text, kind, source)
