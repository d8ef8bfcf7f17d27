"""Maps against the true scene."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from map_rig import DULL, HERE, SHARP, Map, world
from msgspec.structs import replace
from shield_rig import take_image

from hacasdm_runtime.perception.range_image import UNKNOWN

EMPTY = world()
PLANAR = replace(SHARP, vertical_view_deg=0.0)
cameras = st.sampled_from([SHARP, DULL])
attitudes = st.tuples(st.floats(-0.4, 0.4), st.floats(-0.4, 0.4), st.floats(-4, 4))


def from_limb(points, limb):
    start, run = np.array(limb[:3]), np.subtract(limb[3:6], limb[:3])
    along = np.clip((points - start) @ run / (run @ run), 0, 1)
    return np.linalg.norm(points - start - along[:, None] * run, axis=1) - limb[6]


@settings(max_examples=30)
@given(st.integers(0, 999), attitudes, cameras)
def test_no_voxel_deep_in_a_solid_is_free_and_those_occupied_are_near_one(seed, attitude, camera):
    random = np.random.default_rng(seed)
    places = random.uniform(1.5, 6, 12) * np.exp(1j * random.uniform(0, math.tau, 12))
    trees = np.column_stack([places.real, places.imag, random.uniform(0.15, 0.6, 12)])
    limb = (1.5, -4, -3.9, -0.5, 4, -3.7, 0.3)
    chart = Map().look(world(trees, [limb]), attitude=attitude, camera=camera)

    def gaps(points):
        to_trunks = np.abs((points[:, :2] @ (1, 1j))[:, None] - places) - trees[:, 2]
        return np.minimum(np.minimum(to_trunks.min(axis=1), from_limb(points, limb)), -points[:, 2])

    assert len(chart.points("free")) > 200
    assert gaps(chart.points("free")).min() > -0.1
    occupied = chart.points("occupied")  # bins are up to 2.5 degrees, and the camera draws solids a little large
    assert (gaps(occupied) > 0.11 + 0.05 * np.linalg.norm(occupied - HERE, axis=1)).sum() <= 0.02 * len(occupied)


@settings(max_examples=30)
@given(st.floats(0.2, 0.9), st.floats(-0.5, 0.5), st.floats(-3, 3), cameras)
def test_the_thinnest_stem_and_twig_are_occupied_wherever_they_are_in_sight(share, angle, yaw, camera):
    distance = share * (6.0 if camera is SHARP else 1.9)
    place, aside = distance * np.exp(1j * (yaw + angle)), 0.3j * np.exp(1j * (yaw + angle))
    ends = [(end.real, end.imag, -3.1) for end in (place - aside, place + aside)]
    for course in (world([(place.real, place.imag, 0.05)]), world(limbs=[(*ends[0], *ends[1], 0.05)])):
        chart = Map().look(EMPTY, attitude=(0, 0, yaw), camera=camera).look(course, attitude=(0, 0, yaw), camera=camera)
        assert chart.nearest("occupied", (place.real, place.imag, -3.1)) < 0.13 + 0.02 * distance


@pytest.mark.parametrize("slant", [0.0, 1.0, 3.0])
def test_a_wall_is_mapped_along_its_whole_face(slant):
    face = np.linspace((3 - slant / 3, -1), (3 + slant / 3, 1), 50)
    chart = Map().look(world([(*point, 0.05) for point in face]))
    assert max(chart.nearest("occupied", (*point, -3)) for point in face) < 0.2


@settings(max_examples=20)
@given(st.floats(-4, 4), st.floats(-4, 4), attitudes)
def test_an_image_frees_what_is_inside_its_view_and_its_sight_and_no_more(north, east, attitude):
    roll, pitch, yaw = attitude
    free = Map().look(EMPTY, (north, east, -3), attitude, DULL, own=False).points("free") - (north, east, -3)
    for first, second, angle in ((0, 1, yaw), (2, 0, pitch), (1, 2, roll)):  # into the camera's axes
        turned = (free[:, first] + 1j * free[:, second]) * np.exp(-1j * angle)
        free[:, first], free[:, second] = turned.real, turned.imag
    ranges = np.linalg.norm(free, axis=1)
    assert 1.75 < ranges.max() < 1.92  # 0.1 m fills 3 degrees with its surface at 1.86 m
    assert (ranges * (np.abs(np.arctan2(free[:, 1], free[:, 0])) - math.radians(85 / 2))).max() < 0.07
    assert (ranges * (np.abs(np.arcsin(free[:, 2] / ranges)) - math.radians(60 / 2))).max() < 0.07
    # The view holds 1.86^3 / 3 x 85 degrees x 2 sin(30 degrees) = 3.18 cubic metres, and a voxel 0.0015.
    assert len(free) == pytest.approx(2120, rel=0.15)


def test_nothing_is_free_behind_a_trunk():
    chart = Map().look(world([(2, 0, 0.4)]))
    assert [chart.state(*place) for place in ((1, 0.1), (4, 0.1), (4, 2))] == ["free", "unknown", "free"]


@pytest.mark.parametrize("camera", [SHARP, PLANAR])
def test_unknown_bins_free_nothing(camera):
    image = take_image(EMPTY, camera, 0.0, HERE, (0, 0, 0))
    image.codes[:, : image.codes.shape[1] // 2] = UNKNOWN
    free = Map().take(image).points("free")
    assert len(free) > 10_000
    assert free[:, 1].min() > -0.06
    image.codes[:] = UNKNOWN
    assert not len(Map().take(image).points("free"))


def test_a_planar_scan_stands_for_every_height():
    chart = Map().look(world([(2, 0, 0.25)]), camera=PLANAR)
    for down in (-4.2, -3, 0):
        assert [chart.state(north, 0.05, down) for north in (0.5, 1.79, 3)] == ["free", "occupied", "unknown"]


def test_what_the_camera_looks_through_goes_at_the_second_look_and_what_is_out_of_view_stays():
    balls = [(2, east, -3, 2, east, -2.99, 0.1) for east in (1.5, -1.5)]
    chart = Map().look(world(limbs=balls))
    seen = chart.points("occupied")
    gone, kept = (seen[np.linalg.norm(seen - ball[:3], axis=1) < 0.4] for ball in balls)
    assert len(gone) and len(kept)
    for state in ("unknown", "free"):
        chart.look(EMPTY, attitude=(0, 0, 1.0))
        assert {chart.state(*point) for point in gone} == {state}
        assert {chart.state(*point) for point in kept} == {"occupied"}


def test_a_near_view_corrects_a_peers_far_and_biased_one():
    chart = Map().look(world([(1.7, 0, 0.3)]), at=(-4, 0, -3), own=False)
    assert chart.nearest("occupied", (1.45, 0, -3)) < 0.2
    chart.look(world([(2, 0, 0.3)]), times=2)
    assert chart.state(1.55, 0.05) == "free"
    assert chart.nearest("occupied", (1.45, 0, -3)) > 0.25
    assert chart.nearest("occupied", (1.7, 0, -3)) < 0.15


def test_no_peer_erases_what_the_drone_has_seen_for_itself():
    chart = Map().look(world([(2, 0, 0.05)])).look(EMPTY, at=(2, -3, -3), attitude=(0, 0, 1.57), own=False, times=3)
    assert chart.nearest("occupied", (2, 0, -3)) < 0.15


def test_a_stem_is_not_erased_when_a_turn_puts_it_just_out_of_view():
    for north, east in [(1.03, 0.69), *np.random.default_rng(0).uniform(0.6, 1.2, (30, 2))]:
        chart, course = Map(thinnest_m=0.05), world([(north, east, 0.025)])
        away = math.atan2(east, north) - math.radians(75) - math.asin(0.03 / math.hypot(north, east))
        chart.look(course, attitude=(0, 0, 0.5)).look(course, attitude=(0, 0, away), times=3)
        assert chart.nearest("occupied", (north, east, -3)) < 0.2


def test_a_branch_is_not_erased_as_it_slips_out_of_the_top_of_the_view():
    chart, course = Map(thinnest_m=0.05), world(limbs=[(2.01, -1, -3.58, 2.01, 1, -3.58, 0.025)])
    for north in np.arange(0, 2, 0.02):
        chart.look(course, at=(north, 0, -3))
    assert chart.nearest("occupied", (2.01, 0, -3.58)) < 0.15


@pytest.mark.parametrize("stem", [(1.98, 0.15), (1.97, 0.16), (1.99, 0.24)])
def test_a_dull_camera_does_not_erase_a_stem_at_the_end_of_its_sight(stem):
    course = world([(*stem, 0.05)])
    chart = Map().look(course, at=(-1, 0, -3), own=False)
    for north in np.arange(0.3, -0.3, -0.02):
        chart.look(course, at=(north, 0, -3), camera=DULL)
    assert chart.nearest("occupied", (*stem, -3)) < 0.2
