"""Carrying a comparison out in a folder. Whatever was finished before a stop is kept."""

import shutil
import sys
from pathlib import Path
from typing import TypeVar

import msgspec
import torch

from hacasdm_export.comparison.flying import ModelPilot
from hacasdm_export.comparison.measuring import crowding, fly_trials, mean_return
from hacasdm_export.comparison.plan import CLASSICAL, FORMAT_VERSION, MOST_SEEDS, SWARM_SIZES, Entry, Plan, entries
from hacasdm_export.comparison.records import Result
from hacasdm_export.export import export_bundle
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer, write_atomic
from hacasdm_runtime.model.bundle import save_bundle
from hacasdm_sitl.batch.pilots import FormationPilot, PolicyPilot, make_pilot
from hacasdm_trainer import checkpoint, training
from hacasdm_trainer.networks.model import Model

Stored = TypeVar("Stored", Plan, Result)

CROWDING_POINTS = 4


def run_comparison(out: Path, plan: Plan, seeds: int, device: str = "cpu", threads: int | None = None) -> list[Result]:
    """Train, export and fly every entry that `out` does not hold yet, and return all their results."""
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"--seeds must be 1 to {MOST_SEEDS}, not {seeds}")
    _claim(out, plan)
    results, planned = [], entries(seeds)
    for number, entry in enumerate(planned, 1):
        path = out / "runs" / entry.folder / "result.json"
        if not path.exists():
            print(f"[{number}/{len(planned)}] {entry.name}, seed {entry.seed}", file=sys.stderr)
            with sole_writer(path.parent):
                write_atomic(path, msgspec.json.encode(run_entry(path.parent, entry, plan, device, threads)))
            shutil.rmtree(path.parent / "snapshots", ignore_errors=True)
        results.append(_read(path, Result))
    return results


def run_entry(run: Path, entry: Entry, plan: Plan, device: str = "cpu", threads: int | None = None) -> Result:
    """One entry's result. A learned one is flown from its exported bundle, which is left in `run`."""
    if entry.name in CLASSICAL:
        return fly_trials(make_pilot(entry.name, None, entry.fleet(), edge=False), entry, plan)
    snapshots = _train(run, entry, plan, device, threads)
    torch.set_num_threads(1)
    trained = checkpoint.load(run)
    bundle, _ = export_bundle(trained)
    save_bundle(bundle, run / "bundle.zip")
    result = fly_trials(PolicyPilot(bundle, entry.fleet()), entry, plan)
    result.training_cpu_s = trained.progress.cpu_s

    crowded = entry in (("hacasdm", 0), ("three-classes", 0))
    names = trained.progress.settings.class_names
    result.curve.append((0, mean_return(FormationPilot(), entry, plan)))  # an untrained policy adds next to nothing
    if crowded:
        result.crowding += crowding([FormationPilot()] * len(SWARM_SIZES), 0, entry, plan)
    every = max(len(snapshots) // CROWDING_POINTS, 1)
    for place, (steps, path) in enumerate(snapshots.items(), 1):
        model = checkpoint.from_bytes(path.read_bytes(), str(path)).model
        result.curve.append((steps, mean_return(ModelPilot(model, names, entry.fleet()), entry, plan)))
        if crowded and (place == 1 or (len(snapshots) - place) % every == 0):
            pilots = [ModelPilot(model, names, entry.fleet(drones)) for drones in SWARM_SIZES]
            result.crowding += crowding(pilots, steps, entry, plan)
    return result


def _train(run: Path, entry: Entry, plan: Plan, device: str, threads: int | None) -> dict[int, Path]:
    """Train to the end, and return the model's files along the way, by steps."""
    if (run / checkpoint.FILE_NAME).exists():
        start = checkpoint.load(run)
    else:
        command = f"hacasdm compare --out DIR --steps {plan.steps}  # {entry.folder}"
        start = training.start_run(run, entry.settings(plan), command)
    snapshots = {int(path.stem): path for path in (run / "snapshots").glob("*.npz")}

    def keep(steps: int, model: Model) -> None:
        point, last = (count * plan.curve_points // plan.steps for count in (steps, max(snapshots, default=0)))
        if last < point < plan.curve_points:
            snapshots[steps] = run / "snapshots" / f"{steps}.npz"
            write_atomic(snapshots[steps], checkpoint.to_bytes(start.progress, model))

    training.train(run, start, device, threads, watch=keep)
    return dict(sorted(snapshots.items())) | {plan.steps: run / checkpoint.FILE_NAME}


def _claim(out: Path, plan: Plan) -> None:
    """Make sure that `out` is empty, or holds a comparison of the same plan."""
    try:
        msgspec.convert(msgspec.to_builtins(plan), Plan)
    except msgspec.ValidationError as error:
        raise InputError(f"a comparison setting is out of range: {error}") from None
    path = out / "plan.json"
    if path.exists():
        if (began := _read(path, Plan)) != plan:
            sizes = f"--steps {began.steps} --episodes {began.episodes}"
            quick = "with" if began.curve_points != Plan().curve_points else "without"
            raise InputError(f"{out} began with {sizes}, {quick} --quick: give the same to resume, or another --out")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} holds other files and no comparison: choose a new or empty --out")
    else:
        write_atomic(path, msgspec.json.encode(plan))


def _read(path: Path, kind: type[Stored]) -> Stored:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: not as `hacasdm compare` wrote it: {error}") from None
    if stored.format_version != FORMAT_VERSION:
        raise InputError(f"{path}: its format is version {stored.format_version}; this hacasdm reads {FORMAT_VERSION}")
    return stored
