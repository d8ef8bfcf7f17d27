import math

import numpy as np
import pytest

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.planning.formation import ROW_M
from hacasdm_runtime.planning.route import CLIMB_MPS, Route

SLOTS = [(1.0, -1.0), (-1.0, 1.0)]


@pytest.mark.parametrize(
    ("goal", "first_slot"),
    [((10, 0), (1, -1)), ((0, 10), (1, 1)), ((-10, 0), (-1, 1)), ((0, -10), (-1, -1))],
    ids=["north", "east", "south", "west"],
)
def test_the_front_left_slot_on_four_headings(goal, first_slot):
    route = Route([(0, 0, -3), (*goal, -3)], SLOTS)
    assert route.start_slots()[0] == pytest.approx([*first_slot, -3])
    assert route.goal_slots()[0] == pytest.approx([goal[0] + first_slot[0], goal[1] + first_slot[1], -3])


def test_the_formation_turns_a_corner_without_any_slot_outrunning_the_table():
    route = Route([(0, 0, -3), (20, 0, -3), (20, 20, -3)], SLOTS)
    centre, facing = route.table[:, 0] + 1j * route.table[:, 1], route.table[:, 3] + 1j * route.table[:, 4]
    assert np.abs(centre - 20).min() < 0.5
    assert np.angle(facing[-1]) == pytest.approx(math.pi / 2)
    for along, across in SLOTS:
        assert np.abs(np.diff(centre + facing * complex(along, across))).max() < 1.05 * ROW_M


def test_a_steep_leg_is_flown_at_the_climb_rate():
    route = Route([(0, 0, -3), (30, 0, -43)], SLOTS)
    assert route.table[len(route.table) // 2, 5] == pytest.approx(CLIMB_MPS * 50 / 40, rel=0.01)


def test_a_slower_leg_is_braked_for_before_it_begins():
    route = Route([(0, 0, -3), (30, 0, -3), (60, 0, -3)], SLOTS, speeds_mps=[5, 1])
    speed_at = dict(zip(route.table[:, 0].round(2), route.table[:, 5], strict=True))
    assert (speed_at[10.0], speed_at[40.0]) == pytest.approx((5, 1))
    assert speed_at[29.0] == pytest.approx(math.sqrt(1 + 2 * 1.5 * 1), abs=0.1)


def test_progress_on_a_route_that_retraces_itself_goes_out_and_then_back():
    route = Route([(0, 0, -3), (20, 0, -3), (0, 0, -3)], [(0, 0)])
    north = np.concatenate([np.linspace(0, 20, 80), np.linspace(20, 0, 80)])
    _, progress = route.follow(np.column_stack([north, 0 * north, 0 * north - 3])[:, None])
    assert progress[[0, 40, 120, -1]] == pytest.approx([0, 0.25, 0.75, 1], abs=0.02)


@pytest.mark.parametrize("goal", [(0, 0, -3), (1e6, 0, -3), (math.nan, 0, -3)])
def test_a_route_of_no_length_or_beyond_the_limit_is_refused(goal):
    with pytest.raises(InputError, match="km long"):
        Route([(0, 0, -3), goal], SLOTS)


@pytest.mark.parametrize("corners", [[(30, 0)], [(30, 0), (30, 20)], [(20, 0), (20, -20), (0, -20)]])
def test_a_route_that_comes_home_ends_with_each_slot_over_its_own_pad(corners):
    route = Route([(north, east, -3) for north, east in ((0, 0), *corners, (0, 0))], [(1, -4), (0, 0), (-1, 4)])
    assert route.goal_slots() == pytest.approx(route.start_slots(), abs=1e-6)
    swing = np.linalg.norm(np.diff(route.table[:, 3:5], axis=0), axis=1) * math.hypot(1, 4)
    assert swing.max() < 0.5  # it turns there, and does not leap
