"""What every reader of users' files shares: bounded text, typed conversion, and errors that name the place."""

import contextlib
import io
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hacasdm_runtime.errors import InputError

Shape = TypeVar("Shape")

FORMAT_VERSION = 1
MAX_TOML_MIB = 2


@contextlib.contextmanager
def place(name: object) -> Iterator[None]:
    """Put `name` (a file, a line, a table) before the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


@contextlib.contextmanager
def needs_maps_extra(purpose: str) -> Iterator[None]:
    """Say what to install if an import inside fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'{purpose} needs {error.name}. In the hacasdm checkout, run: pip install ".[maps]"') from None


def listed(names: Iterable[str]) -> str:
    """A few of the different places that a warning is about."""
    different = list(dict.fromkeys(names))
    return ", ".join(different[:4]) + (f" and {len(different) - 4} more" if len(different) > 4 else "")


def require_file(path: Path) -> None:
    """Refuse what is not a plain file, before opening it could block."""
    if not path.is_file():
        raise InputError("is not a file" if path.exists() else "no such file")


def read_text(path: Path, max_mib: int) -> str:
    """A UTF-8 file's text. Other bytes become U+FFFD, which is harmless in a comment and refused in a value."""
    try:
        require_file(path)
        if path.stat().st_size > max_mib << 20:
            raise InputError(f"is larger than the limit of {max_mib} MiB")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as UTF-8 (from a spreadsheet, as CSV)")
    if not text.strip():
        raise InputError("is empty")
    return text


def uncommented_lines(text: str, first_number: int = 1) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers, and without `#` comments or a spreadsheet's padding."""
    for number, line in enumerate(io.StringIO(text), first_number):
        if content := line.partition("#")[0].replace('"', " ").strip().strip(" \t,;"):
            yield number, content


def read_numbers(line: str, count: int, meaning: str) -> list[float]:
    """A row of `count` numbers. Commas separate them only where nothing else does, and are decimal commas otherwise."""
    cells = line.replace(";", " ").split()
    cells = [cell.strip(",").replace(",", ".") for cell in cells] if len(cells) == count else line.split(",")
    if len(cells) != count:
        raise InputError(f"is not {count} numbers: {meaning}")
    try:
        return [float(cell.replace("−", "-")) for cell in cells]
    except ValueError as error:
        cause = str(error).replace("could not convert string to float", "this is not a number")
        raise InputError(cause[:80]) from None


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's tables, without its `version`, which is checked."""
    text = read_text(path, MAX_TOML_MIB)
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}") from None
    if (version := str(tables.pop("version", FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise InputError(f"has version {version}, and this release reads version {FORMAT_VERSION}")
    return tables


def convert(value: object, shape: type[Shape]) -> Shape:
    """Parsed TOML or JSON as a `shape`, with its fields and ranges checked."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$")
        cause = cause.replace("Object contains", "has an").replace("Object missing required", "lacks the")
        raise InputError(f"{where.strip('.`')}: {cause}" if where else cause) from None
