"""Writing a comparison's CSV, JSON and HTML."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2
import msgspec
from matplotlib.figure import Figure

from hacasdm_export.comparison import figures
from hacasdm_export.comparison.records import Result, Row
from hacasdm_export.comparison.summary import Summary, learning_table, margins_table, standings_table
from hacasdm_runtime.files import write_atomic


def write_outputs(out: Path, results: Sequence[Result], summary: Summary) -> None:
    """Write `comparison.json`, `episodes.csv`, `curves.csv`, `margins.csv` and `report.html` in `out`."""
    write_atomic(out / "comparison.json", msgspec.json.format(msgspec.json.encode(summary)))
    episodes = ((one.name, one.seed, *msgspec.structs.astuple(row)) for one in results for row in one.rows)
    _write_csv(out / "episodes.csv", ("method", "seed", *Row.__struct_fields__), episodes)
    points = ((one.name, one.seed, *point) for one in results for point in one.curve)
    _write_csv(out / "curves.csv", ("method", "seed", "steps", "return"), points)
    margins = (
        (one.measure, one.rival, one.shield, one.paper, one.most, one.pairs, one.verdict)
        + (msgspec.structs.astuple(one.ours) if one.ours else (None,) * 3)
        for one in summary.margins
    )
    header = ("measure", "rival", "shield", "paper", "most", "pairs", "verdict", "ours", "ours_low", "ours_high")
    _write_csv(out / "margins.csv", header, margins)
    write_atomic(out / "report.html", _page(results, summary))


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    write_atomic(path, text.getvalue())


def _page(results: Sequence[Result], summary: Summary) -> str:
    drawn = {
        "7": figures.skill_paths(results),
        "8": figures.skill_components(results),
        "9": figures.skill_timeline(results),
        "10": figures.time_and_distance(results),
        "11": figures.by_second(results, "curvature_by_second", "Curvature, 1/m"),
        "12": figures.by_second(results, "integrity_by_second", "Integrity"),
        "13a": figures.learning_curves(results),
        "13b": figures.collisions(results),
    }
    loaders = [jinja2.PackageLoader(package, "assets") for package in (__package__, "hacasdm_sitl.report")]
    pages = jinja2.Environment(loader=jinja2.ChoiceLoader(loaders), autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template("comparison.html").render(
        summary=summary,
        standings={shield: standings_table(summary, shield) for shield in (True, False)},
        margins={shield: margins_table(summary, shield) for shield in (True, False)},
        learning=learning_table(summary),
        pictures={number: _as_address(figure) for number, figure in drawn.items()},
    )


def _as_address(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
