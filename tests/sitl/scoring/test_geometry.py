import math
from collections import Counter

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_sitl.scoring.contact import solid_gaps, sphere_gap
from hacasdm_sitl.scoring.integrity import integrity
from hacasdm_sitl.scoring.paths import first_crossing, turning
from hacasdm_sitl.world.scene import pack_scene

seeds = st.integers(0, 2**32)


def test_swept_gaps_by_hand():
    assert sphere_gap(-5.0, -2.0, 0.0, 5.0, -2.0, 0.0, 0.5) == approx(1.5)
    assert sphere_gap(-13.0, -4.0, 0.0, -3.0, -4.0, 0.0, 0.5) == approx(4.5)
    assert sphere_gap(-1.0, 0.3, 0.4, 1.0, 0.3, 0.4, 0.6) == approx(-0.1)
    assert sphere_gap(1.0, 2.0, 2.0, 1.0, 2.0, 2.0, 0.5) == approx(2.5)


@given(seeds, st.integers(2, 300))
def test_tree_gaps_match_shapely(seed, ticks):
    random = np.random.default_rng(seed)
    position, radii = random.normal(0.1, 0.4, (ticks, 2, 3)).cumsum(axis=0), np.array([0.1, 0.3])
    trees = random.uniform((-5, -5, 0.05), (30, 30, 2), (40, 3))
    trees = trees.astype(np.float32).astype(float)  # as a scene holds them
    gaps, touches = solid_gaps(position, radii, pack_scene(trees), 1.0)
    before = np.concatenate([position[:1], position[:-1]])
    steps = shapely.linestrings(np.stack([before, position], axis=2)[..., :2])
    exact = shapely.distance(steps[..., None], shapely.points(trees[:, :2])) - trees[:, 2] - radii[:, None]
    assert np.minimum(gaps, 1) == approx(np.minimum(exact.min(axis=2), 1))
    assert {(drone, tree) for _, drone, _, tree in touches} == set(
        map(tuple, np.argwhere(exact.min(axis=0) <= 0).tolist())
    )


@given(seeds)
def test_fence_crossings_match_shapely(seed):
    random = np.random.default_rng(seed)
    path, ring = random.normal(size=(6, 3)).cumsum(axis=0), random.normal(0, 3, (4, 2))
    expected = shapely.LineString(path[:, :2]).intersects(shapely.LinearRing(ring))
    tick = first_crossing(path, ring)
    assert tick == first_crossing(path, np.vstack([ring, ring[0]])) and np.isfinite(tick) == expected
    if expected:
        place = [np.interp(tick, range(len(path)), axis) for axis in path.T[:2]]
        assert shapely.LinearRing(ring).distance(shapely.Point(place)) < 1e-9


@pytest.mark.parametrize(("radius", "pitch"), [(2, 0), (10, 0), (3, 1), (2, 4)])
@pytest.mark.parametrize("pace", [1, 3], ids=["steady", "speeding up"])
def test_curvature_of_circles_and_helices_at_any_speed(radius, pitch, pace):
    angle = 4 * np.pi * np.linspace(0, 1, 3000) ** pace
    total, count = turning(np.column_stack([radius * np.cos(angle), radius * np.sin(angle), pitch * angle]))
    assert total / count == approx(radius / (radius**2 + pitch**2), rel=2e-3)


def test_hovering_adds_no_curvature_and_a_reversal_the_most():
    assert turning(np.zeros((9, 3))) == (0, 0)
    out_and_back = np.array([(0, 0, 0), (1, 0, 0), (1, 0, 0), (0, 0, 0)], float)
    assert turning(out_and_back) == approx((math.pi / 0.5, 3))


def similarity(flown, intended, classes):
    flown, intended = (np.pad(np.array(points, float), ((0, 0), (0, 1)))[None] for points in (flown, intended))
    return integrity(flown, intended, np.array(classes))[0]


def test_integrity_by_hand():
    # A-B-A in a line, and the same with the last A out of reach. Each graph matches itself in 5 pairs at depth 0. The
    # line does so at depths 1 and 2 too, and the broken one in 3. They match each other in 5, 2 (the near A) and 0.
    line, broken = [(0, 0), (2, 0), (4, 0)], [(0, 0), (2, 0), (4.5, 0)]
    assert similarity(broken, line, [0, 1, 0]) == approx(7 / math.sqrt(15 * 11))
    assert similarity([(5, 9), (5, 7), (6, 5)], line, [0, 1, 0]) == approx(1)


def shaken(drones, seed):
    slots = paper_fleet(drones).slots()
    return slots + np.sin(np.arange(2 * drones) * seed).reshape(-1, 2), slots, np.arange(drones) >= 0.4 * drones


# From GraKeL 0.1.11: WeisfeilerLehman(n_iter=2, base_graph_kernel=VertexHistogram, normalize=True).
GRAKEL = {(5, 1): 0.548387, (5, 2): 0.656736, (5, 4): 0.419355, (10, 3): 0.825258, (20, 1): 0.860317, (20, 5): 0.87646}


@pytest.mark.parametrize(("drones", "seed"), GRAKEL)
def test_integrity_matches_grakel(drones, seed):
    flown, intended, classes = shaken(drones, seed)
    assert similarity(flown, intended, classes.astype(int)) == approx(GRAKEL[drones, seed], abs=1e-6)


@given(seeds, st.integers(1, 20))
def test_integrity_over_time_matches_explicit_subtrees(seed, drones):
    def subtrees(points):
        near = (np.linalg.norm(points[:, None] - points, axis=2) < 2.5) & ~np.eye(drones, dtype=bool)
        labels, found = classes.tolist(), Counter()
        for _ in range(3):
            found.update(labels)
            labels = [(labels[a], *sorted(labels[b] for b in np.flatnonzero(near[a]))) for a in range(drones)]
        return found

    def dot(first, second):
        return sum(count * second[label] for label, count in first.items())

    random = np.random.default_rng(seed)
    classes, start = random.integers(0, 3, drones), random.normal(0, 1.5, (drones, 3))
    flown, intended = start + random.normal(0, 0.1, (2, 4, drones, 3)).cumsum(axis=1)
    pairs = zip(map(subtrees, flown), map(subtrees, intended), strict=True)
    assert integrity(flown, intended, classes) == approx(
        [dot(a, b) / math.sqrt(dot(a, a) * dot(b, b)) for a, b in pairs]
    )
