"""`hacasdm compare` from end to end, at the smallest size, stopped once on the way."""

import csv
import json
import re
import shutil

import pytest

from hacasdm_export.comparison import running
from hacasdm_export.comparison.plan import CLASSICAL, LEARNED, QUICK, VARIANTS, Entry
from hacasdm_runtime.cli import main
from hacasdm_trainer import checkpoint

SMALLEST = ["--quick", "--steps", "1000", "--episodes", "2", "--threads", "1"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The folder, and the entries in the order that they were begun."""
    out, begun, run_entry = tmp_path_factory.mktemp("compare"), [], running.run_entry

    def stop_once(run, entry, *rest):
        begun.append(entry.name)
        if begun == [*CLASSICAL, "hacasdm", "happo"]:
            raise KeyboardInterrupt
        return run_entry(run, entry, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "run_entry", stop_once)
        assert [main(["compare", "--out", str(out), *SMALLEST]) for _ in range(2)] == [130, 0]
    return out, begun


def test_it_trains_resumes_and_reports(finished, capsys):
    out, begun = finished
    assert begun == [*CLASSICAL, "hacasdm", "happo", *LEARNED[1:], *VARIANTS]
    summary = json.loads((out / "comparison.json").read_text())
    assert {one["name"] for one in summary["learning"]} == {*LEARNED, "no-imitation"}
    assert {one["empty_success"] for one in summary["standings"] if one["shield"]} == {1}

    page = (out / "report.html").read_text()
    assert re.findall(r"Figure (\w+)\.", page) == ["7", "8", "9", "10", "11", "12", "13a", "13b"]
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 8

    rows = list(csv.DictReader((out / "episodes.csv").read_text().splitlines()))
    for name in LEARNED:
        run = out / "runs" / f"{name}-0"
        assert checkpoint.load(run).progress.settings.method == name
        capsys.readouterr()
        assert main(["eval", str(run / "bundle.zip"), "--seed", "1000", "--episodes", "2", "--json"]) == 0
        flown = json.loads(capsys.readouterr().out)
        own = [row for row in rows if (row["method"], row["trial"], row["shield"]) == (name, "forest", "True")]
        assert flown["time_s"] == pytest.approx(sum(float(row["time_s"]) for row in own) / 2)
        if name != "hacvf":  # whose skills are its subgoals, and so short a run may settle on one
            assert (flown["skill_use"] == [1]) == (name != "hacasdm")

    assert main(["compare", "--out", str(out), "--quick"]) == 2
    assert "began with --steps 1000 --episodes 2, with --quick" in capsys.readouterr().err
    damaged = shutil.copytree(out, out.with_name("damaged"))
    (damaged / "runs" / "hmapf-0" / "result.json").write_text("{")
    assert main(["compare", "--out", str(damaged), *SMALLEST]) == 2
    assert "result.json: not as `hacasdm compare` wrote it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "holds other files"), (["--seeds", "0"], "--seeds must be 1 to 10"), (["--steps", "-1"], "out of range")],
)
def test_bad_input_changes_nothing(tmp_path, capsys, flags, message):
    (tmp_path / "report.html").write_text("mine")
    assert main(["compare", "--out", str(tmp_path), *flags]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_every_method_gets_the_same_terms_and_other_episodes_for_each_seed():
    terms = {
        (one.steps, one.drones_at_once, one.uses("sharing")) for one in (Entry(n, 0).settings(QUICK) for n in LEARNED)
    }
    assert terms == {(QUICK.steps, QUICK.drones_at_once, True)}
    assert not set(QUICK.seeds(0)) & set(QUICK.seeds(1))
