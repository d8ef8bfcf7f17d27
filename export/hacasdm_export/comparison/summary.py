"""The comparison as one object, and its tables as text."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import msgspec

from hacasdm_export.comparison.margins import RIVALS, Estimate, Margin, converged_steps, estimate, margins
from hacasdm_export.comparison.plan import FORMAT_VERSION, Plan
from hacasdm_export.comparison.records import Result, Row
from hacasdm_sitl.scoring.metrics import wilson_interval

TITLES = {name: name.upper() for name in ("hacasdm", *RIVALS)} | {
    "planner": "Planner",
    "formation": "Formation velocity",
    "no-imitation": "HACASDM, no imitation",
}
"""The controllers that the tables list, in order."""

Table = list[list[str]]
"""Its first row is the header."""


class Standing(msgspec.Struct, frozen=True):
    """One controller on `forest`, over all its seeds. Keys that `eval --json` has mean the same."""

    name: str
    shield: bool
    episodes: int
    team_success: float
    team_success_ci: tuple[float, float]
    collisions_per_episode: float | None
    success_time_s: float | None
    formation_error_m: float | None
    curvature: float | None
    integrity: float | None
    shield_rate: float | None
    mean_return: float | None
    empty_success: float | None


class Learning(msgspec.Struct, frozen=True):
    name: str
    seeds: int
    training_cpu_s: float | None
    converged_steps: float | None
    gain_in_return: Estimate | None
    """Over the formation velocity, on the shielded `forest` episodes."""


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    plan: Plan
    seeds: int
    standings: list[Standing]
    learning: list[Learning]
    margins: list[Margin]


def summarise(results: Sequence[Result], plan: Plan) -> Summary:
    named = {name: [result for result in results if result.name == name] for name in TITLES}
    untrained = {result.seed: _forest_return(result) for result in named["formation"]}
    learning = [
        Learning(
            name,
            len(runs),
            _mean(run.training_cpu_s for run in runs),
            _mean(converged_steps(run.curve) for run in runs),
            estimate([_forest_return(run) - untrained[run.seed] for run in runs]),
        )
        for name, runs in named.items()
        if runs[0].curve
    ]
    standings = [_standing(name, shield, runs) for shield in (True, False) for name, runs in named.items()]
    return Summary(plan=plan, seeds=len(untrained), standings=standings, learning=learning, margins=[*margins(results)])


def standings_table(summary: Summary, shield: bool) -> Table:
    header = ["Method", "Team success, %", "Collisions", "Time, s", "Formation error, m", "Curvature, 1/m", "Integrity"]
    table = [[*header, "Shield rate", "Return", "Success on empty"]]
    for one in summary.standings:
        if one.shield == shield:
            success = Estimate(100 * one.team_success, *(100 * end for end in one.team_success_ci))
            row = [TITLES[one.name], _interval(success), _text(one.collisions_per_episode, ".2f")]
            row += [_text(one.success_time_s, ".2f")]
            row += [_text(value, ".3f") for value in (one.formation_error_m, one.curvature, one.integrity)]
            table.append([*row, _text(one.shield_rate, ".1%"), _text(one.mean_return), _text(one.empty_success, ".0%")])
    return table


def margins_table(summary: Summary, shield: bool) -> Table:
    table = [["Measure", "Against", "Ours, %", "Paper, %", "Perfect flight, %", "Pairs", "Verdict"]]
    for one in summary.margins:
        if one.shield == shield:
            figures = [_interval(one.ours), _text(one.paper, ".2f"), _text(one.most, ".1f"), str(one.pairs)]
            table.append([one.measure.capitalize(), TITLES[one.rival], *figures, one.verdict])
    return table


def learning_table(summary: Summary) -> Table:
    table = [["Method", "Seeds", "Training, CPU-s", "Converged at, steps", "Return gained over formation velocity"]]
    for one in summary.learning:
        figures = [_text(one.training_cpu_s), _text(one.converged_steps), _interval(one.gain_in_return)]
        table.append([TITLES[one.name], str(one.seeds), *figures])
    return table


def _standing(name: str, shield: bool, runs: Sequence[Result]) -> Standing:
    flown = [row for run in runs for row in run.rows if row.shield == shield]
    rows = [row for row in flown if row.trial == "forest"]
    wins = [row for row in rows if row.success]
    return Standing(
        name,
        shield,
        episodes=len(rows),
        team_success=len(wins) / len(rows),
        team_success_ci=wilson_interval(len(wins), len(rows)),
        collisions_per_episode=mean_of("collisions", rows),
        success_time_s=mean_of("time_s", wins),
        mean_return=mean_of("reward", rows),
        empty_success=mean_of("success", (row for row in flown if row.trial == "empty")),
        **{field: mean_of(field, rows) for field in ("formation_error_m", "curvature", "integrity", "shield_rate")},
    )


def mean_of(field: str, rows: Iterable[Row]) -> float | None:
    return _mean(getattr(row, field) for row in rows)


def _forest_return(result: Result) -> float:
    return fmean(row.reward for row in result.rows if row.trial == "forest" and row.shield)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _text(value: float | None, form: str = ",.0f") -> str:
    return "–" if value is None else format(value, form)


def _interval(value: Estimate | None) -> str:
    if value is None or value.low is None:
        return _text(value.mean if value else None, ".1f")
    return f"{value.mean:.1f} ({value.low:.1f} to {value.high:.1f})"
