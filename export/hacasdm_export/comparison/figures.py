"""The paper's Figures 7 to 13, drawn from our results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from hacasdm_export.comparison.plan import OBSTACLES, SWARM_SIZES
from hacasdm_export.comparison.records import Result, Skills
from hacasdm_export.comparison.summary import TITLES, mean_of
from hacasdm_runtime.decision.layout import SKILLS, TICK_S

_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6d31", "#999999")
_SKILL_COLOURS = _PALETTE[:SKILLS]
_COLOURS = dict(zip(TITLES, ("#000000", *_PALETTE), strict=True))
_SKILL_RUNS = {"no-imitation": "(a) Without imitation", "hacasdm": "(b) With imitation"}


def skill_paths(results: Sequence[Result]) -> Figure:
    figure, axes = _panels(2, sharex=True, sharey=True)
    for axis, (name, title) in zip(axes, _SKILL_RUNS.items(), strict=True):
        skills = _skills(results, name)
        chosen, offsets = np.array(skills.chosen), np.array(skills.offsets_m)
        for skill in np.unique(chosen):
            along, across = offsets[chosen == skill].mean(axis=0).T
            label = f"Skill {skill}: {np.mean(chosen == skill):.0%}"
            axis.plot(across, along, "o-", markevery=[-1], color=_SKILL_COLOURS[skill], label=label)
        axis.set(title=title, xlabel="Right of the slot, m", ylabel="Ahead of the slot, m")
        axis.legend(fontsize="small")
    return figure


def skill_components(results: Sequence[Result]) -> Figure:
    figure, axes = _panels(2, sharex=True, sharey=True)
    runs = [_skills(results, name) for name in _SKILL_RUNS]
    windows = [np.reshape(run.offsets_m, (len(run.chosen), -1)) for run in runs]
    centre = np.vstack(windows).mean(axis=0)
    _, strengths, components = np.linalg.svd(np.vstack(windows) - centre, full_matrices=False)
    shares = strengths**2 / (strengths**2).sum()
    for axis, run, values, title in zip(axes, runs, windows, _SKILL_RUNS.values(), strict=True):
        points = (values - centre) @ components[:2].T
        for skill in np.unique(run.chosen):
            own = points[np.equal(run.chosen, skill)].T
            axis.plot(*own, ".", markersize=4, alpha=0.7, color=_SKILL_COLOURS[skill], label=f"Skill {skill}")
        axis.set(title=title, xlabel=f"First component ({shares[0]:.0%})", ylabel=f"Second ({shares[1]:.0%})")
        axis.legend(fontsize="small", markerscale=2)
    return figure


def skill_timeline(results: Sequence[Result]) -> Figure:
    figure, (axis,) = _panels(1, height=2.6)
    timeline = np.array(_skills(results, "hacasdm").timeline)
    colours = ListedColormap(_SKILL_COLOURS)
    for drone, skills in enumerate(timeline, 1):
        starts = np.flatnonzero(np.diff(skills, prepend=-1))
        spans = np.column_stack([starts, np.diff(starts, append=len(skills))]) * TICK_S
        axis.broken_barh(spans, (drone - 0.4, 0.8), facecolors=colours(skills[starts]))
    for skill in range(SKILLS):
        axis.plot([], [], "s", color=colours(skill), label=f"Skill {skill}")
    axis.set(xlabel="Time, s", ylabel="Drone", yticks=range(1, len(timeline) + 1), ylim=(len(timeline) + 0.6, 0.4))
    return _with_legend(figure, axis)


def time_and_distance(results: Sequence[Result]) -> Figure:
    figure, axes = _panels(2)
    labels = {"time_s": "(a) Time, s", "extra_distance_m": "(b) Extra distance of the swarm, m"}
    for name, runs in _by_method(results).items():
        wins = [row for run in runs for row in run.rows if row.trial == "sweep" and row.shield and row.success]
        for axis, (field, label) in zip(axes, labels.items(), strict=True):
            means = [mean_of(field, (row for row in wins if row.obstacles == count)) for count in OBSTACLES]
            axis.plot(OBSTACLES, np.array(means, float), marker="o", markersize=4, **_style(name))
            axis.set(title=label, xlabel="Obstacles", xticks=OBSTACLES)
    return _with_legend(figure, axes[0])


def by_second(results: Sequence[Result], field: str, label: str) -> Figure:
    figure, (axis,) = _panels(1)
    for name, runs in _by_method(results).items():
        means = np.mean([getattr(run, field) for run in runs], axis=0)
        axis.plot(np.arange(len(means)) + 0.5, means, **_style(name))
    axis.set(xlabel="Time, s", ylabel=label, xticks=range(0, len(means) + 1, 2))
    return _with_legend(figure, axis)


def learning_curves(results: Sequence[Result]) -> Figure:
    figure, (axis,) = _panels(1)
    for name, runs in _by_method(results).items():
        if runs[0].curve:
            steps = [point[0] for point in runs[0].curve]
            returns = np.array([np.interp(steps, *np.transpose(run.curve)) for run in runs])
            axis.plot(steps, returns.mean(axis=0), **_style(name))
            axis.fill_between(steps, returns.min(axis=0), returns.max(axis=0), color=_COLOURS[name], alpha=0.1, lw=0)
    axis.set(xlabel="Swarm steps", ylabel="Return for each drone")
    axis.xaxis.set_major_formatter(EngFormatter())
    return _with_legend(figure, axis)


def collisions(results: Sequence[Result]) -> Figure:
    figure, axes = _panels(2)
    for name, classes, line in (("hacasdm", "two", "-"), ("three-classes", "three", "--")):
        points = next(result.crowding for result in results if result.name == name and result.crowding)
        for axis, shield in zip(axes, (False, True), strict=True):
            for drones, colour in zip(SWARM_SIZES, _PALETTE, strict=False):
                curve = [(one.steps, one.collisions) for one in points if (one.drones, one.shield) == (drones, shield)]
                axis.plot(*np.transpose(curve), line, color=colour, label=f"{drones} drones, {classes} classes")
            title = "Shield on" if shield else "Shield off"
            axis.set(title=title, xlabel="Swarm steps", ylabel="Collisions an episode")
            axis.xaxis.set_major_formatter(EngFormatter())
    return _with_legend(figure, axes[0])


def _panels(count: int, height: float = 3.8, **sharing: Any) -> tuple[Figure, Any]:
    figure = Figure((10.5, height), layout="constrained")
    (axes,) = figure.subplots(1, count, squeeze=False, **sharing)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.2)
    return figure, axes


def _with_legend(figure: Figure, axis: Any) -> Figure:
    figure.legend(*axis.get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize="small")
    return figure


def _style(name: str) -> dict[str, Any]:
    line = "--" if name in ("formation", "no-imitation") else "-"
    return {"color": _COLOURS[name], "label": TITLES[name], "ls": line, "lw": 2.4 if name == "hacasdm" else 1.4}


def _by_method(results: Sequence[Result]) -> dict[str, list[Result]]:
    return {name: [result for result in results if result.name == name] for name in TITLES}


def _skills(results: Sequence[Result], name: str) -> Skills:
    return next(result.skills for result in results if result.name == name and result.skills)
