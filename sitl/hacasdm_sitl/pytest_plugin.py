"""The `hacasdm_fly` fixture, which pytest finds wherever hacasdm is installed. docs/sitl.md shows its use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hacasdm_sitl.commands.options import FlightOptions
    from hacasdm_sitl.commands.sitl_options import SitlOptions
    from hacasdm_sitl.harness.episode import Outcome, Watcher


def fly(*, bundle: Path | str | None = None, watch: "Watcher | None" = None, **flags: Any) -> "Outcome":
    """Fly as `hacasdm sitl` would. Each of its flags is a keyword: `true_delay_s=0.3`, or `shield=False`.

    Of several episodes, this returns the first whose verdict is the run's, so that `passed` agrees with the command's
    exit status. Its `summary` covers them all.
    """
    from hacasdm_sitl.commands.sitl import prepare, print_run
    from hacasdm_sitl.scoring.metrics import enough_passed

    options, harness = read_keywords(flags)
    firsts: dict[bool, Outcome] = {}  # by whether it passed
    model = Path(bundle) if bundle else None
    flights = prepare(model, options, harness, watch, lambda outcome: firsts.setdefault(outcome.passed, outcome))
    summary = flights(lambda *_: None)
    if options.json:
        print_run(summary, True, None)
    return replace(firsts.get(enough_passed(summary["passed"], harness.min_success)) or firsts[False], summary=summary)


def read_keywords(flags: dict[str, Any]) -> "tuple[FlightOptions, SitlOptions]":
    """The command's options. `faults` is another name for `fault`; it, `firmware` and `connect` take one or several."""
    from hacasdm_sitl.commands.flags import values_of, with_keywords
    from hacasdm_sitl.commands.options import FlightOptions
    from hacasdm_sitl.commands.sitl_options import SitlOptions

    flags, known = dict(flags), values_of(FlightOptions(), SitlOptions())
    flags["fault"] = [*_several(flags.pop("faults", ())), *_several(flags.get("fault", ()))]
    flags["firmware"] = _several(flags.get("firmware") or ())
    flags["connect"] = ",".join(_several(flags.get("connect") or ())) or None
    if unknown := sorted(flags.keys() - known.keys()):
        raise TypeError(f"`hacasdm sitl` has no flag for the keyword {unknown[0]!r}; there are {', '.join(known)}")
    return with_keywords(FlightOptions(), flags), with_keywords(SitlOptions(), flags)


def _several(given: str | Path | Sequence[str | Path]) -> list[str]:
    return list(map(str, [given] if isinstance(given, str | Path) else given))


@pytest.fixture(scope="session")
def hacasdm_fly() -> "Callable[..., Outcome]":
    """A function that flies in SITL, and returns an `Outcome`: `assert outcome.passed, outcome`."""
    return fly
