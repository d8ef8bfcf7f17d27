"""The `hacasdm` entry point: finds a command among the `hacasdm.commands` entry points, and loads only that one.

A command is a typed function, or a dict of them for a group. It may return its exit status.
"""

import ast
import atexit
import gc
import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import metadata
from pathlib import Path
from typing import Any

from hacasdm_runtime.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    warnings.formatwarning = lambda message, *_, **__: f"hacasdm: warning: {message}\n"
    atexit.register(gc.freeze)  # or the exit spends a quarter of a short command's time collecting numba's objects
    try:
        status = _dispatch(name, rest)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return PIPE_CLOSED
    except InputError as error:
        message = str(error)
    except OSError as error:
        path = error.filename2 or error.filename
        message = f"{path}: {error.strerror}" if path else error.strerror or str(error)
        _drop_unwritten_output()
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        extra = _extra_that_installs(package, name)
        if extra is None:
            raise
        message = f'`{name}` needs {package}. In the hacasdm checkout, run: pip install ".[{extra}]"'
    print(f"hacasdm: {message}", file=sys.stderr)
    return BAD_INPUT


def _drop_unwritten_output() -> None:
    """Where standard output is a closed pipe or on a full disk, the flush at exit would fail again, aloud."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _commands() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="hacasdm.commands")}


def _dispatch(name: str, arguments: list[str]) -> int:
    commands = _commands()
    if name in ("-h", "--help", "help"):
        print("usage: hacasdm COMMAND [OPTIONS]\n\n" + metadata.metadata("hacasdm")["Summary"] + "\n")
        for entry in sorted(commands.values(), key=lambda entry: entry.name):
            print(f"  {entry.name:<9} {_summary(entry)}")
        print("\n`hacasdm COMMAND --help` gives a command's options, and `hacasdm --version` the version.")
        return 0
    if name == "--version":
        print(f"hacasdm {metadata.version('hacasdm')}")
        return 0
    if name not in commands:
        likely = get_close_matches(name, commands, n=1)
        hint = f"Did you mean `{likely[0]}`?" if likely else "`hacasdm --help` lists them."
        raise InputError(f"there is no command {name!r}. {hint}")

    return run_command(commands[name].load(), name, arguments)


def run_command(command: Any, name: str, arguments: Sequence[str]) -> int:
    """Call a command's function, or one of a group's, with the values that `arguments` spell."""
    import tyro

    parse_and_call = tyro.extras.subcommand_cli_from_dict if isinstance(command, dict) else tyro.cli
    flat_flags = (tyro.conf.FlagCreatePairsOff, tyro.conf.OmitArgPrefixes)
    status = parse_and_call(command, prog=f"hacasdm {name}", args=arguments, config=flat_flags)
    return status if isinstance(status, int) else 0


def _summary(entry: metadata.EntryPoint) -> str:
    """The first line of a command's docstring (its module's, for a group), read without importing it."""
    try:
        spec = importlib.util.find_spec(entry.module)
    except ModuleNotFoundError:  # its whole package is gone
        spec = None
    if spec is None or spec.origin is None:
        return "(missing: reinstall hacasdm)"
    module = ast.parse(Path(spec.origin).read_bytes())
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == entry.attr]
    return (ast.get_docstring(functions[0] if functions else module) or "").partition("\n")[0]


def _extra_that_installs(package: str, command: str) -> str | None:
    """The command's own extra if that brings the package, or else the smallest that does."""
    extras: dict[str, list[str]] = {}
    for line in metadata.requires("hacasdm") or []:
        if found := re.match(r"([\w.-]+).*extra == ['\"](?!dev)(\w+)", line):
            extras.setdefault(found[2], []).append(found[1].lower())
    own = _commands()[command].extras
    fitting = (extra for extra, packages in extras.items() if package.lower() in packages)
    return min(fitting, key=lambda extra: (extra not in own, len(extras[extra])), default=None)
