"""Dual-layer imitation (Eq. 4 and 5), and cloning the teacher under the allocator's choices.

The teacher set is the planner's own flights. The student set is the policy's, relabelled by the planner. Each round
adds to the sets, fits the skills to both, teaches the allocator those skills, and clones. Real flights, if any were
`logged`, join the student set for the skills alone: no teacher knows their true obstacles.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from hacasdm_trainer.experience.collector import Collector, Flown, Rollout
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.learning.allocation import allocator_logits, label_loss, skill_head_loss, skill_labels
from hacasdm_trainer.learning.optimiser import Optimiser
from hacasdm_trainer.learning.windows import Windows, cut_windows
from hacasdm_trainer.losses.skills import alignment_loss, balanced_skills, prediction_loss, prototype_loss
from hacasdm_trainer.networks.model import Model, one_hot
from hacasdm_trainer.networks.skills import SkillModel

ROUNDS: tuple[Flown, ...] = ("teacher", "student", "student", "student")
LEARNING_RATE = 2e-3
CLONING_RATE = 1e-3
INNER_STEPS = 2
"""Steps on Eq. 4 for each step on L_exp."""

_WINDOWS_A_STEP = 512


def imitate(
    model: Model,
    collector: Collector,
    roster: Roster,
    rollouts: int,
    allocating: bool,
    done: Callable[[], None],
    logged: Sequence[Rollout] = (),
) -> dict[str, float]:
    """Fly and learn `ROUNDS` rounds of so many `rollouts`, calling `done` after each rollout. Returns the losses."""
    teacher: list[Rollout] = []
    student: list[Rollout] = []
    optimiser = Optimiser(model.parameters(), CLONING_RATE)
    losses: dict[str, float] = {}
    for flown in ROUNDS:
        for _ in range(rollouts):
            (teacher if flown == "teacher" else student).append(collector.collect(model, flown))
            done()
        if not student:
            model.normaliser.fit(torch.cat([rollout.observation[::4] for rollout in teacher]))
        elif allocating:
            losses |= fit_skills(model.skills, _pool(teacher, model), _pool([*student, *logged], model), 40 * rollouts)
            losses["allocator_labels"] = _teach_allocator(model, roster, [*teacher, *student], optimiser)
        losses["cloning"] = _clone(model, roster, [*teacher, *student], optimiser)
    return losses


def fit_skills(skills: SkillModel, teacher: Windows, student: Windows, steps: int) -> dict[str, float]:
    """Eq. 5, by alternation: the encoder and decoders descend Eq. 4, then the encoder and prototypes descend L_exp."""
    optimiser = Optimiser(skills.parameters(), LEARNING_RATE)
    for _ in range(steps):
        for _ in range(INNER_STEPS):
            implicit = _implicit_loss(skills, _sample(teacher), _sample(student))
            optimiser.descend(implicit)
        latents = (skills.encode(_sample(windows).moves) for windows in (teacher, student))
        explicit = torch.stack([prototype_loss(skills.similarity(latent)) for latent in latents]).mean()
        optimiser.descend(explicit)
    return {"implicit": implicit.item(), "explicit": explicit.item()}


def _implicit_loss(skills: SkillModel, teacher: Windows, student: Windows) -> Tensor:
    terms, sides = [], []
    for windows in (teacher, student):
        latent = skills.encode(windows.moves)
        outcome, gain = skills.decode(latent, windows.first)
        terms.append(prediction_loss(outcome, windows.outcome, gain, windows.gain))
        sides += [latent, balanced_skills(skills.similarity(latent))]
    return terms[0] + terms[1] + alignment_loss(*sides)


def _pool(rollouts: Sequence[Rollout], model: Model) -> Windows:
    """The whole windows of all the rollouts, on one axis."""
    each = [cut_windows(rollout, model) for rollout in rollouts]
    return Windows(*(torch.cat([one[field][one.whole] for one in each]) for field in range(len(Windows._fields))))


def _sample(windows: Windows) -> Windows:
    rows = torch.randint(len(windows.whole), (_WINDOWS_A_STEP,), device=windows.whole.device)
    return Windows(*(field[rows] for field in windows))


def _teach_allocator(model: Model, roster: Roster, rollouts: list[Rollout], optimiser: Optimiser) -> float:
    """The allocator learns to foresee the skills. Its inputs hold its own past choices, never the labels."""
    labels = [skill_labels(model, cut_windows(rollout, model)) for rollout in rollouts]
    for number, row in _shuffled(len(rollouts), len(rollouts[0].brief)):
        rollout = rollouts[number]
        logits = allocator_logits(model, roster, rollout.brief[row], rollout.history[row], rollout.allocated[row])
        loss = label_loss(logits, labels[number][row])
        optimiser.descend(loss + skill_head_loss(model, roster, rollout.brief[row], logits))
    return loss.item()


def _clone(model: Model, roster: Roster, rollouts: list[Rollout], optimiser: Optimiser) -> float:
    for number, row in _shuffled(len(rollouts), len(rollouts[0].label)):
        rollout = rollouts[number]
        choice, _ = model.decide(model.normaliser(rollout.observation[row]), one_hot(rollout.skill[row]), roster)
        loss = functional.smooth_l1_loss(choice.mean, rollout.label[row], beta=0.3)
        optimiser.descend(loss)
        for index in range(len(model.policies)):
            model.policy(index).ignore_target()
    return loss.item()


def _shuffled(rollouts: int, rows: int) -> list[tuple[int, slice]]:
    """Every row of every rollout, once."""
    return [(pick // rows, slice(pick % rows, pick % rows + 1)) for pick in torch.randperm(rollouts * rows).tolist()]
