"""What the page keeps of a large world."""

import base64
import zlib
from dataclasses import replace

import numpy as np
import pytest
from flights import perfect_flight
from reports import Page

from hacasdm_sitl.report import scene, threejs
from hacasdm_sitl.report.page import write_report
from hacasdm_sitl.report.scene import describe_scene
from hacasdm_sitl.scoring.flight import Mapped
from hacasdm_sitl.scoring.metrics import score, summarise


def centres(packed):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(packed["steps"])), np.uint8).reshape(6, -1)
    numbers = np.cumsum(256 ** np.arange(6) @ planes)
    return packed["origin"] + packed["size"] * np.column_stack(np.unravel_index(numbers, packed["shape"]))


def scattered_voxels(seed, count, size_m=(0.1, 0.1, 0.15)):
    cells = np.unique(np.random.default_rng(seed).integers(0, (128, 128, 64), (count, 3)), axis=0)
    return ((cells + 0.5) * size_m + (400, -70, -9)).astype(np.float32)


@pytest.mark.parametrize("size_m", [(0.1, 0.1, 0.15), (0.23, 0.23, 0.07)])
def test_every_voxel_keeps_its_place_and_size(size_m):
    voxels = scattered_voxels(0, 5000, size_m)
    empty, full = describe_scene(perfect_flight(mapped=(Mapped(2.0, 3, voxels), Mapped(1.0, 3, voxels[:0]))))["mapped"]
    assert (empty["time"], empty["count"], full["time"], full["drone"]) == (1, 0, 2, 3)
    assert full["size"] == pytest.approx(size_m, abs=1e-5)
    assert np.abs(centres(full) - voxels).max() < 0.001


def test_a_long_flights_snapshots_are_thinned_evenly_for_each_drone():
    voxels = scattered_voxels(1, 20_000)
    mapped = tuple(Mapped(float(second), drone, voxels) for second in range(300) for drone in (0, 4))
    kept = describe_scene(perfect_flight(mapped=mapped))["mapped"]
    assert 200_000 < sum(len(snapshot["steps"]) for snapshot in kept) <= 400_000
    for drone in (0, 4):
        times_s = [snapshot["time"] for snapshot in kept if snapshot["drone"] == drone]
        assert times_s[-1] == 299 and len(set(np.diff(times_s))) == 1


def test_a_scan_is_finest_by_the_flight_and_loses_its_canopy(monkeypatch):
    monkeypatch.setattr(scene, "MAX_FAR_POINTS", 2000)
    random, flight = np.random.default_rng(0), perfect_flight()
    twig, stone, leaf = (30, 3, -3.2), (31, 1, -0.1), (32, 0, -7)
    points = np.vstack([random.uniform((0, 20, -6), (60, 80, 0), (100_000, 3)), twig, stone, leaf]).astype(np.float32)
    described = describe_scene(replace(flight, course=replace(flight.course, points=points)))
    near, far = map(centres, described["cloud"])
    assert near == pytest.approx(np.array([twig, stone]), abs=0.025)
    assert 500 < len(far) <= 2000 and np.ptp(far[:, :2], axis=0).min() > 57
    flat = centres(described["slice"])
    assert flat[flat[:, 1] < 10, :2] == pytest.approx(np.array([twig[:2]]), abs=described["slice"]["size"][0] / 2)


def test_the_page_holds_three_js_with_its_notice_or_does_without(tmp_path, monkeypatch):
    def written():
        threejs.load_threejs.cache_clear()
        write_report(tmp_path / "report.html", [perfect_flight()], summarise([score(perfect_flight())]), {})
        threejs.load_threejs.cache_clear()
        return (tmp_path / "report.html").read_text()

    html = written()
    assert "Three.js Authors" in html and "SPDX-License-Identifier: MIT" in html and len(html) < 400_000
    monkeypatch.setattr(threejs.trimesh.resources, "get_stream", lambda name: (tmp_path / name).open("rb"))
    with pytest.warns(UserWarning, match="no 3-D view"):
        html = written()
    assert 'id="three"' not in html and len(Page(html).episodes) == 1
