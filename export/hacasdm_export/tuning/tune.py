"""From a bundle and flight logs to a bundle that flies that field better, if one can be found."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from hacasdm_export.export import export_bundle
from hacasdm_export.tuning.practice import practise
from hacasdm_export.tuning.trials import Trial, fly_trial
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import Bundle, make_bundle
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.world.courses import make_course
from hacasdm_trainer import checkpoint
from hacasdm_trainer.checkpoint import Checkpoint, Progress
from hacasdm_trainer.experience.curriculum import FIRST_SEED
from hacasdm_trainer.fitting.episodes import field_episode
from hacasdm_trainer.fitting.field import Field
from hacasdm_trainer.fitting.fit import fit_logs

SLOWER_PACES = (0.8, 0.65)

_DRONES_AT_ONCE = 500
_SEEDS_A_VERSION = 10**5


@dataclass(frozen=True)
class Tuning:
    """What `tune_bundle` found. The trials after are those of the best candidate, even if that is not better."""

    bundle: Bundle | None
    verdict: str
    field: Field
    before: Trial
    after: Trial
    forest_before: Trial
    forest_after: Trial


def tune_bundle(
    old: Bundle,
    logs: Path,
    fleet: Fleet | None,
    steps: int,
    episodes: int,
    seed: int = 0,
    threads: int = 1,
    advance: Callable[..., None] = lambda *_: None,
    model_version: int | None = None,
) -> Tuning:
    """Fit the simulator to `logs`, and look for a bundle that beats `old` there and is no worse on `forest`.

    `advance(share, note)` follows the work. The new bundle is unsigned, and its version by default one higher.
    """
    version = old.manifest.model_version + 1 if model_version is None else model_version
    if version <= old.manifest.model_version:
        raise InputError(f"--model-version must be above {old.manifest.model_version}, which {old.source} has")
    start = checkpoint.from_bundle(old)
    advance(0, "fitting")
    field, fleet, _ = fit_logs(logs, fleet)
    old.check_fleet(fleet)
    others = {name: held for name, held in old.manifest.handling.items() if name not in fleet.classes}
    field = replace(field, handling=others | field.handling)
    first = FIRST_SEED // 2 + (seed * 1000 + old.manifest.model_version % 1000) * _SEEDS_A_VERSION
    fresh_seeds, pacing_seeds = range(first, first + episodes), range(first - episodes, first)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* was trained for another")  # said once, above
        advance(0.1, "choosing a speed")
        field = _paced(old, start, field, fleet, pacing_seeds)
        candidates = {"new handling": _with_handling(old, start, field, version)}
        advance(0.1, "training")
        if steps:
            flown = Fleet(start.progress.settings.fleet.classes | fleet.classes, fleet.drones)
            asked = {"steps": steps, "seed": seed, "drones_at_once": _DRONES_AT_ONCE}
            settings = replace(start.progress.settings, fleet=flown, field=field, **asked)
            practise(
                start.model,
                settings,
                old.manifest.model_version,
                threads,
                lambda share: advance(0.6 * share, "training"),
            )
            advance(0, "exporting")
            trained = Checkpoint(_progress(old, start, field), start.model, {})
            name = "new weights" + " and handling" * (field.handling != old.manifest.handling)
            candidates[name], _ = export_bundle(trained, version)
        advance(0.1 if steps else 0.7, "judging")
        tuning = _judge(old, candidates, field, fleet, fresh_seeds)
        advance(0.1)
    return tuning


def _paced(old: Bundle, start: Checkpoint, field: Field, fleet: Fleet, seeds: range) -> Field:
    """The field with its handling's speeds lowered, for as long as that surely saves failures."""

    def trial(paced: Field) -> Trial:
        bundle = _with_handling(old, start, paced, old.manifest.model_version)
        return fly_trial(bundle, [field_episode(paced, fleet, seed) for seed in seeds])

    if not field.handling:
        return field
    best, best_trial = field, trial(field)
    for pace in SLOWER_PACES:
        if best_trial.failed.any():
            slower = {
                name: replace(held, speed_mps=round(max(pace * held.speed_mps, 0.2), 2))
                for name, held in field.handling.items()
                if name in fleet.classes
            }
            paced = replace(field, handling=field.handling | slower)
            if (paced_trial := trial(paced)).fails_less_than(best_trial):
                best, best_trial = paced, paced_trial
    return best


def _judge(old: Bundle, candidates: dict[str, Bundle], field: Field, fleet: Fleet, seeds: range) -> Tuning:
    """On `forest` the vehicles are as the fleet states them, so there the networks fly without any handling."""
    fitted = [field_episode(field, fleet, seed) for seed in seeds]
    forest = [Episode(make_course("forest", seed, fleet), fleet, seed) for seed in seeds]
    before, forest_before = fly_trial(old, fitted), fly_trial(old, forest, handled=False)
    trials = {name: fly_trial(bundle, fitted) for name, bundle in candidates.items()}
    refusals = []
    for name in sorted(trials, key=lambda name: (trials[name].failed.sum(), trials[name].errors_m.mean())):
        bundle, after = candidates[name], trials[name]
        forest_after = forest_before if bundle.policies == old.policies else fly_trial(bundle, forest, handled=False)
        evidence = field, before, after, forest_before, forest_after
        if not after.beats(before):
            refusals.append(Tuning(None, "nothing beat the old bundle in the fitted simulator", *evidence))
        elif not forest_after.no_worse_than(forest_before):
            refusals.append(Tuning(None, f"{name} flew better in the fitted simulator, but worse on forest", *evidence))
        else:
            return Tuning(bundle, f"better with {name}", *evidence)
    return refusals[0]


def _with_handling(old: Bundle, start: Checkpoint, field: Field, version: int) -> Bundle:
    """The old networks under the field's handling. Call it before `start` is trained on."""
    progress, manifest = _progress(old, start, field), old.manifest
    networks = old.policies, old.allocator, manifest.classes, old.vectors
    training = checkpoint.to_bytes(progress, start.model)
    return make_bundle(*networks, progress.command, version, training, field.handling)


def _progress(old: Bundle, start: Checkpoint, field: Field) -> Progress:
    command = f"hacasdm tune, from version {old.manifest.model_version} ({old.digest[:8]})"
    return replace(start.progress, settings=replace(start.progress.settings, field=field), command=command)
