import math

import numpy as np
import pybullet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from hacasdm_sitl.world.gaps import gap_to_scene
from hacasdm_sitl.world.scene import Ground, ground_down, pack_scene


def test_the_ground_by_hand():
    assert gap_to_scene(pack_scene(), (0.0, 0.0, -3.0), (5.0, 0.0, -0.1), 0.2, 9.0) == approx(-0.1)
    scene = pack_scene(ground=Ground(10.0, 20.0, 4.0, np.array([(0, -3), (0, -3), (2, -3)])))
    places = (12.0, 22.0), (16.0, 21.0), (-50.0, 99.0)
    assert [ground_down(scene, *place) for place in places] == approx([-1.5, 0, -3])
    assert gap_to_scene(scene, (11.0, 22.0, -2.5), (12.0, 22.0, -2.5), 0.2, 9.0) == approx(0.6)  # a 3-4-5 slope
    assert gap_to_scene(scene, (11.0, 22.0, -2.5), (12.0, 22.0, -2.5), 0.2, 0.5) == 0.5


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 16, 17, 1000]), st.sampled_from([0.0, 1.0]))
def test_the_nearest_point_is_the_nearest_of_all(seed, count, flat):
    random = np.random.default_rng(seed)
    points = (random.normal(0, 2, (count, 3)).round(1) * (1, flat, 1) - (0, 0, 50)).astype(np.float32)
    path = np.linspace(*random.normal((0, 0, -50), 2, (2, 3)), 500)
    least = np.linalg.norm(path[:, None] - points, axis=2).min() - 0.2 - 0.025
    assert gap_to_scene(pack_scene(points=points), tuple(path[0]), tuple(path[-1]), 0.2, 30.0) == approx(
        least, abs=0.01
    )


@pytest.mark.parametrize("seed", range(3))
def test_gaps_to_limbs_and_blocks_are_pybullets(seed):
    random, client = np.random.default_rng(seed), pybullet.connect(pybullet.DIRECT)

    def body(centre, orientation, **shape):
        shape = pybullet.createCollisionShape(**shape, physicsClientId=client)
        return pybullet.createMultiBody(0, shape, -1, centre, orientation, physicsClientId=client)

    def capsule(start, end, radius):
        north, east, down = end - start
        turn = pybullet.getQuaternionFromEuler((0, math.atan2(math.hypot(north, east), down), math.atan2(east, north)))
        length = np.linalg.norm(end - start)
        return body((start + end) / 2, turn, shapeType=pybullet.GEOM_CAPSULE, radius=radius, height=length)

    low, high = (-15, -15, -52), (15, 15, -48)
    starts = random.uniform(low, high, (60, 3))
    limbs = np.column_stack([starts, starts + random.normal(0, 2, (60, 3)), random.uniform(0.03, 0.4, 60)])
    blocks = random.uniform((*low, 0.1, 0.1, 0.1, -4), (*high, 4, 1, 1, 4), (12, 7))
    bodies = [capsule(limb[:3], limb[3:6], limb[6]) for limb in limbs]
    for block in blocks:
        turn = pybullet.getQuaternionFromEuler((0, 0, block[6]))
        bodies.append(body(block[:3], turn, shapeType=pybullet.GEOM_BOX, halfExtents=block[3:6]))
    scene, compared = pack_scene(limbs=limbs, blocks=blocks), 0
    for start in random.uniform(low, high, (60, 3)):
        end = start + random.normal(0, 0.5, 3)
        swept = capsule(start, end, 0.2)
        found = [
            hit[8] for other in bodies for hit in pybullet.getClosestPoints(swept, other, 2.0, physicsClientId=client)
        ]
        theirs, ours = min([*found, 2.0]), gap_to_scene(scene, tuple(start), tuple(end), 0.2, 2.0)
        assert ours == approx(theirs, abs=0.003) if theirs > 0 else ours < 0.003
        compared += 0 < theirs < 2
    pybullet.disconnect(client)
    assert compared > 20
