"""The command behind a run, as its report shows it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Invocation(NamedTuple):
    """A command and its flags."""

    command: str
    flight_flags: tuple[str, ...]
    """The words of every given flag that changes a flight."""
    settings: Mapping[str, str]
    """Every flag's value as text, or nothing where it has none."""
    first_episode: int = 1
    min_success: float | None = None
    """The share of episodes that must pass, if the command's exit status depends on one."""

    def repeat(self, bundle: Path | None, episode: int) -> str:
        """The shell command that flies one episode again."""
        model = [str(bundle.absolute())] if bundle else []
        alone = ["--first-episode", str(episode), "--episodes", "1"]
        return shlex.join(["hacasdm", self.command, *model, *self.flight_flags, *alone])
