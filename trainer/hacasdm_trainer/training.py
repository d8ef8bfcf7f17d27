"""A training run from start to end: imitation, then stages of policy gradients, with a checkpoint after each."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch

from hacasdm_runtime.console import progress_bar
from hacasdm_runtime.errors import InputError
from hacasdm_trainer import checkpoint
from hacasdm_trainer.checkpoint import Checkpoint, Progress
from hacasdm_trainer.curves import Curves
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.experience.source import LocalSource, Source
from hacasdm_trainer.learning.imitation import ROUNDS, imitate
from hacasdm_trainer.methods import make_learner, make_model
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.settings import ROLLOUT_TICKS, STAGE_ROLLOUTS, Settings

IMITATION_SHARE = 0.06
MOST_IMITATION_STEPS = 50_000  # a round, or two rollouts if that is more
CRITIC_ONLY_ROLLOUTS = 4
"""The critic catches up with the cloned policy before it is allowed to steer it."""
WARM_UP_ROLLOUTS = 8
SHORT_RUN_ROLLOUTS = 100
"""A longer run learns more gently, in proportion to the square root of its length."""
WARM_RATE = 0.45
"""Of the learning rate, for a run that starts from a trained model."""
CURRICULUM_SHARE = 0.25
"""The courses reach their full difficulty this far into a run."""


def start_run(run: Path, settings: Settings, command: str, trained: Checkpoint | None = None) -> Checkpoint:
    """A fresh model, or a `trained` one, for a run that is to be kept in the folder `run`, which must hold none yet."""
    if (run / checkpoint.FILE_NAME).exists():
        raise InputError(f"{run} already holds a run: add --resume to carry it on, or choose another --out")
    try:
        settings = msgspec.json.decode(msgspec.json.encode(settings), type=Settings)
    except msgspec.ValidationError as error:
        raise InputError(f"a training setting is out of range: {error}") from None
    if trained is None:
        torch.manual_seed(settings.seed)
        return Checkpoint(Progress(settings=settings, command=command), make_model(settings), {})
    for name in ("class_names", "method", "without"):
        if (before := getattr(trained.progress.settings, name)) != getattr(settings, name):
            raise InputError(f"a run cannot change the {name.replace('_', ' ')} of the model it starts from: {before}")
    settings, command = msgspec.structs.replace(settings, warm=True), f"{trained.progress.command}; {command}"
    return Checkpoint(Progress(settings=settings, command=command, rollouts=1), trained.model, {})


def train(
    run: Path,
    start: Checkpoint,
    device: str = "cpu",
    threads: int | None = None,
    watch: Callable[[int, Model], None] = lambda steps, model: None,
    cluster: Source | None = None,
    logged: Sequence[Rollout] = (),
) -> Progress:
    """Train to the end from `start_run` or `checkpoint.load`. On one machine, a resumed run ends as an unbroken one.

    HATD3 and HADDPG are the exception: they lose their replay memory. `watch` sees each update, and the steps so far.
    A `cluster` flies the rollouts that follow imitation, and `logged` flights join imitation's student set.
    """
    threads = threads or min(os.cpu_count() or 1, 16)
    torch.set_num_threads(min(threads, 8))
    progress, settings = start.progress, start.progress.settings
    model = start.model.to(_usable(device))
    roster = Roster(settings, model.device)
    learner = make_learner(model, settings, roster)
    start.restore(learner.optimiser)
    local, logged = LocalSource(settings, roster, threads), [rollout.to(model.device) for rollout in logged]
    steps_each = ROLLOUT_TICKS * roster.drones / len(settings.fleet.drones)
    total = max(round(settings.steps / steps_each), len(ROUNDS) + 1)
    each_round = min(
        max(round(IMITATION_SHARE * total / len(ROUNDS)), 1), max(round(MOST_IMITATION_STEPS / steps_each), 2)
    )
    imitated = len(ROUNDS) * each_round if settings.uses("imitation") and not settings.warm else 1

    run.mkdir(parents=True, exist_ok=True)
    curves = Curves(run, first_step=round(progress.rollouts * steps_each) + 1)
    with progress_bar("Training", total, progress.rollouts) as advance:
        while (done := progress.rollouts) < total:
            began = time.process_time()
            torch.manual_seed(int(np.random.default_rng([settings.seed, done]).integers(2**63)))
            source = cluster if cluster and done > 0 else local
            end = min(done + STAGE_ROLLOUTS * source.at_once, total)
            reached = max(done, end - STAGE_ROLLOUTS) if done else 0  # a cluster's stages are long
            hardest = settings.warm or (done > 0 and end == total)
            source.begin((done,), 1.0 if hardest else min(reached / (CURRICULUM_SHARE * total), 1.0))
            if done > 0:
                number = done
                while number < end:
                    rollouts, tally = source.collect(model, end - number)
                    rate, steer = _pace(number - imitated, total - imitated)
                    losses = learner.update(rollouts, rate * (WARM_RATE if settings.warm else 1), steer)
                    number += len(rollouts)
                    advance(len(rollouts), _plot(curves, round(number * steps_each), losses, tally))
                    watch(round(number * steps_each), model)
            elif settings.uses("imitation"):
                end, collector = imitated, local.collector
                losses = imitate(model, collector, roster, each_round, settings.uses("allocation"), advance, logged)
                _plot(curves, round(end * steps_each), losses, collector.take_tally())
                watch(round(end * steps_each), model)
            else:
                end = imitated
                model.normaliser.fit(local.collector.collect(model).observation)
                advance(1)
            cpu_s = progress.cpu_s + time.process_time() - began
            progress = msgspec.structs.replace(progress, rollouts=end, cpu_s=cpu_s, finished=end == total)
            checkpoint.save(run, progress, model, learner.optimiser)
    return progress


def _pace(number: int, total: int) -> tuple[float, bool]:
    """The share of the full learning rate for one of `total` rollouts, and whether the policy learns from it."""
    rate = (0.51 + 0.49 * math.cos(math.pi * number / total)) * min(math.sqrt(SHORT_RUN_ROLLOUTS / total), 1)
    steered = number + 1 - CRITIC_ONLY_ROLLOUTS
    return (rate * min(steered / WARM_UP_ROLLOUTS, 1), True) if steered > 0 else (rate, False)


def _usable(device: str) -> torch.device:
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {device} cannot be used: {str(error).splitlines()[0]}") from None


def _plot(curves: Curves, step: int, losses: dict[str, float], tally: Counter[str]) -> str:
    """Add to the TensorBoard curves, and sum the flights up for the progress bar."""
    ticks = max(tally["ticks"], 1)
    flights = {name: tally[name] / ticks for name in ("slot_error", "speed")}
    flights["shield_rate"] = tally["corrections"] / ticks
    flights["contacts_per_minute"] = 600 * tally["contacts"] / ticks
    flights["arrivals_per_minute"] = 600 * tally["arrivals"] / ticks
    for group, figures in (("flight", flights), ("learning", losses)):
        curves.add(step, {f"{group}/{name}": value for name, value in figures.items()})
    return f"slot error {flights['slot_error']:.2f} m, speed {flights['speed']:.0%}"
