import msgspec
import pytest

from hacasdm_export.comparison.margins import converged_steps, estimate, margins
from hacasdm_export.comparison.records import Result, Row

PLAIN = Row("forest", 150, True, 0, True, 0, -100, 20, 18, 1, 0.3, 0.1, 5, 0.8, 0.1)


def result(name, seed, time_s=20.0, curvature=0.1, integrity=0.8, failed=(), curve=()):
    figures = {"time_s": time_s, "curvature": curvature, "integrity": integrity}
    rows = [
        msgspec.structs.replace(PLAIN, trial=trial, **{"success": False, "time_s": 60} if number in failed else figures)
        for trial in ("forest", "sweep")
        for number in range(8)
    ]
    return Result(name=name, seed=seed, rows=rows, curve=list(curve))


def find(results, measure, rival, shield=True):
    return next(one for one in margins(results) if (one.measure, one.rival, one.shield) == (measure, rival, shield))


def test_the_interval_is_students():
    assert msgspec.structs.astuple(estimate([1, 2, 3])) == pytest.approx((2, -0.4841, 4.4841), abs=1e-3)
    assert estimate([5]).low is None
    assert estimate([]) is None


def test_convergence_is_the_first_point_at_95_per_cent_of_the_gain():
    assert converged_steps([(0, -200), (1, -106), (2, -104), (3, -120), (4, -100)]) == 2
    assert converged_steps([(0, -200), (1, -100), (2, -210)]) is None


def test_margins_count_only_episodes_that_both_finish():
    results = [result("hacasdm", 0, time_s=20, failed={0}), result("happo", 0, time_s=25, failed={1, 2})]
    margin = find(results, "time", "happo")
    assert (margin.ours.mean, margin.most, margin.pairs) == pytest.approx((20, 28, 5))
    assert find(results, "time", "happo", shield=False).verdict == "too few to compare"


@pytest.mark.parametrize(
    ("measure", "rival", "theirs", "verdict"),
    [
        ("stability", "hmapf", {"curvature": (0.2, 0.21, 0.19)}, "met"),
        ("stability", "hmapf", {"curvature": (0.2, 0.11, 0.15)}, "met on average"),
        ("stability", "hmapf", {"curvature": (0.12, 0.12, 0.12)}, "not met"),
        ("integrity", "hmapf", {"integrity": (0.6, 0.6, 0.6)}, "met"),
        ("integrity", "hmapf", {"integrity": (0.9, 0.9, 0.9)}, "not met: out of reach"),
        ("time", "planner", {"time_s": (21, 21.1, 21.2)}, "better"),
        ("time", "planner", {"time_s": (19, 19.1, 19.2)}, "worse"),
        ("time", "planner", {"time_s": (21, 19, 21)}, "no clear difference"),
    ],
)
def test_verdicts(measure, rival, theirs, verdict):
    ((field, values),) = theirs.items()
    results = [result("hacasdm", seed) for seed in range(3)]
    results += [result(rival, seed, **{field: value}) for seed, value in enumerate(values)]
    assert find(results, measure, rival).verdict == verdict


def test_converging_sooner():
    ours, theirs = [(0, 0), (300, 1), (400, 1)], [(0, 0), (300, 0.5), (400, 1)]
    margin = find([result("hacasdm", 0, curve=ours), result("hatd3", 0, curve=theirs)], "convergence", "hatd3")
    assert (margin.ours.mean, margin.paper, margin.verdict) == (25, 28.38, "not met")
