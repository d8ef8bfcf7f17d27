"""Which images go into a decider's map, and what is kept out of them."""

import numpy as np
import pytest
from rig import constant_bundle
from shield_rig import box_course, take_image

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.perception.range_image import CLEAR, UNKNOWN

FLEET = paper_fleet(2)  # a sharp camera, and a dull one
COURSE = box_course(FLEET, [(3, -1, 0.15)])
HERE, THERE, STILL = (0.0, 0.0, -3.0), (3.0, 1.0, -3.0), (0.0, 0.0, 0.0)


def make(index, peer_at=THERE, peer_s=10.0, **options):
    decider = Decider(constant_bundle(), FLEET, index, COURSE.route, COURSE.fence, **options)
    decider.set_peer(1 - index, peer_s, peer_at, STILL, True)
    decider.add_image(index, picture(index, attitude=(0, 0, 3.0)))
    decider.follow(10.0, HERE, STILL, False)
    return decider


def picture(index, time_s=10.0, at=HERE, attitude=STILL, others=()):
    return take_image(COURSE, FLEET.vehicle(index).camera, time_s, at, attitude, others)


def has_mapped(decider, place):
    return np.linalg.norm(decider.mapped() - place, axis=1).min(initial=np.inf) < 0.35


@pytest.mark.parametrize(("peer_s", "masked"), [(10.0, True), (5.0, False)], ids=["heard", "long silent"])
def test_a_peer_is_no_obstacle_and_what_it_hides_is_unknown(peer_s, masked):
    decider, image = make(0, peer_s=peer_s), picture(0, others=[(THERE, 0.1)])
    on_peer = image.codes != picture(0).codes
    decider.add_image(0, image)
    assert has_mapped(decider, (3, -1, -3))
    assert has_mapped(decider, THERE) != masked
    assert on_peer.any() and (image.codes[on_peer] == UNKNOWN).all() == masked
    assert CLEAR not in image.codes[on_peer]


@pytest.mark.parametrize(("index", "sharing", "added"), [(1, True, True), (1, False, False), (0, True, False)])
def test_a_sharper_peer_adds_what_the_drone_cannot_see_unless_sharing_is_off(index, sharing, added):
    decider = make(index, sharing=sharing)
    decider.add_image(1 - index, picture(1 - index, at=THERE, attitude=(0, 0, -1.57)))
    assert has_mapped(decider, (3, -0.85, -3)) == decider.wants_images_of(1 - index) == added


@pytest.mark.parametrize(("time_s", "mapped"), [(9.5, True), (8.5, False)])
def test_an_old_image_is_dropped(time_s, mapped):
    decider = make(0)
    decider.add_image(0, picture(0, time_s))
    assert has_mapped(decider, (3, -1, -3)) == mapped
