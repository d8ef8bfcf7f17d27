"""The `hacasdm_fly` fixture, which pytest finds wherever hacasdm is installed. docs/sitl.md shows its use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hacasdm_sitl.harness.episode import Outcome, Watcher


def fly(
    *,
    bundle: Path | str | None = None,
    site: Path | str | None = None,
    faults: Sequence[str] = (),
    autopilot: Any = "ardupilot",
    stock: bool = False,
    realtime: bool = False,
    connect: Sequence[str] = (),
    watch: "Watcher | None" = None,
    **flags: Any,
) -> "Outcome":
    """Fly one episode, as `hacasdm sitl` would. `flags` are `course`, `seed`, `drones` and so on."""
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_sitl.commands.options import FlightOptions
    from hacasdm_sitl.commands.sitl import plan
    from hacasdm_sitl.harness.episode import fly_episode
    from hacasdm_sitl.harness.faults import parse_fault
    from hacasdm_sitl.harness.settings import Settings

    flags |= {name: Path(flags[name]) for name in ("fleet", "trees") if flags.get(name)}
    options = FlightOptions(**flags)
    fleet, episodes = plan(options, 1, Path(site) if site else None, len(connect))
    settings = Settings(
        bundle=Path(bundle) if bundle else None,
        autopilot=autopilot,
        stock=stock,
        shield=options.shield,
        sharing=options.sharing,
        edge=options.edge,
        faults=tuple(parse_fault(text, fleet) for text in ([faults] if isinstance(faults, str) else faults)),
        realtime=realtime,
        connect=tuple(connect),
    )
    model = load_bundle(settings.bundle)
    model.check_fleet(fleet)
    return fly_episode(next(episodes), settings, model, watch)


@pytest.fixture(scope="session")
def hacasdm_fly() -> "Callable[..., Outcome]":
    """A function that flies one episode in SITL, and returns its `Outcome`: `assert outcome.passed, outcome`."""
    return fly
