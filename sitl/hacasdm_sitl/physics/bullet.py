"""Rigid quadrotors in a scene, in PyBullet. Bodies are placed once, and then move only by force and contact."""

import contextlib
import itertools
import math
import weakref

import numpy as np
import pybullet
from numpy.typing import NDArray

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.geometry import GRAVITY
from hacasdm_runtime.jit import kernel
from hacasdm_sitl.physics.airframe import HALF_HEIGHT_SHARE
from hacasdm_sitl.physics.forces import read_states, write_wrenches
from hacasdm_sitl.physics.shapes import Shape, ground_tile, solid_shape
from hacasdm_sitl.world.gaps import gap_to_ground, list_solids
from hacasdm_sitl.world.scene import POINTS, ground_cell_m, ground_plane, index_of
from hacasdm_sitl.world.vectors import length

STEP_S = 0.01
_PLANTING_MARGIN_M = 0.1
_MOST_IN_REACH = 16  # solids, for each drone
_TILE_M = 8.0  # of uneven ground
_GROUND = -1  # stands for its tiles where a layer is named
_MOST_SHOWN = 5000  # solids, in the window
_SHOWN_M = 100.0  # from the pads
_VIEW_DISTANCE_M = 7.0
_GRASS, _BARK, _AIRFRAME = (0.45, 0.55, 0.35), (0.4, 0.28, 0.18), (0.9, 0.3, 0.1)


class BulletWorld:
    """Steps `airframes`, which start on the ground at `pads` [N, 2], in a course's `scene`.

    A solid, or a tile of uneven ground, becomes a body only once a drone could reach it, so a step costs the same in
    any size of world. Trunks reach `tree_height_m` above and below a down of 0.
    """

    def __init__(
        self,
        airframes: np.ndarray,
        pads: NDArray[np.float64],
        heading: float,
        scene: NDArray[np.float32],
        tree_height_m: float,
        gui: bool = False,
        step_s: float = STEP_S,
    ) -> None:
        self.airframes, self._step_s = airframes, step_s
        self.drone_contacts: set[tuple[int, int]] = set()  # the lower index first
        self.solid_contacts: set[tuple[int, int, int]] = set()  # drone, layer, index in the course
        self._scene, self._tree_height_m, self._gui = scene, tree_height_m, gui
        self._in_reach = np.empty((_MOST_IN_REACH * len(airframes), 2), np.int64)
        self._planted: set[tuple[int, ...]] = set()
        self._solid_of_body: dict[int, tuple[int, int]] = {}
        self._wrenches = np.zeros((len(airframes), 2, 3))
        self._client = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
        if self._client < 0:
            raise InputError("--gui: PyBullet cannot open a window")
        self._disconnect = weakref.finalize(self, _disconnect, self._client)
        pybullet.setGravity(0.0, 0.0, -GRAVITY, self._client)
        pybullet.setTimeStep(step_s, self._client)
        self._bodies = [self._add_drone(craft, pad, heading) for craft, pad in zip(airframes, pads, strict=True)]
        self._uneven = ground_cell_m(scene) > 0
        if not self._uneven:
            self._add_body(0.0, Shape({"shapeType": pybullet.GEOM_PLANE}), _GRASS)
        self._read()
        if gui:
            self._show(heading)

    def advance(self, duration_s: float, wind: tuple[float, float]) -> None:
        """Fly for a whole number of steps."""
        try:
            if count := _list_in_reach(self.airframes, self._scene, duration_s, self._in_reach):
                for layer, row in self._in_reach[:count].tolist():
                    self._plant(layer, row)
            self._step(duration_s, wind)
        except pybullet.error:
            if self._gui and not pybullet.isConnected(self._client):
                raise KeyboardInterrupt("the window was closed") from None
            raise

    def close(self) -> None:
        """Free the engine."""
        self._disconnect()

    def _step(self, duration_s: float, wind: tuple[float, float]) -> None:
        client, frame = self._client, pybullet.WORLD_FRAME
        for _ in range(round(duration_s / self._step_s)):
            write_wrenches(self.airframes, wind[0], wind[1], self._step_s, self._wrenches)
            for body, centre, (force, torque) in zip(self._bodies, self._centres, self._wrenches.tolist(), strict=True):
                pybullet.applyExternalForce(body, -1, force, centre, frame, client)
                pybullet.applyExternalTorque(body, -1, torque, frame, client)
            pybullet.stepSimulation(client)
            self._note_contacts()
            self._read()
        if self._gui:
            self._follow_with_camera()

    def _read(self) -> None:
        numbers: list[float] = []
        self._centres = []
        for body in self._bodies:
            centre, orientation = pybullet.getBasePositionAndOrientation(body, self._client)
            velocity, spin = pybullet.getBaseVelocity(body, self._client)
            numbers += centre + orientation + velocity + spin
            self._centres.append(centre)
        read_states(self.airframes, np.array(numbers), self._step_s)

    def _note_contacts(self) -> None:
        for contact in pybullet.getContactPoints(physicsClientId=self._client):
            drone, other = sorted(contact[1:3])  # drones were made first
            if contact[8] > 0.0:  # the gap
                continue
            if other in self._solid_of_body:
                self.solid_contacts.add((self._bodies.index(drone), *self._solid_of_body[other]))
            elif other in self._bodies:
                self.drone_contacts.add((self._bodies.index(drone), self._bodies.index(other)))

    def _add_body(self, mass: float, shape: Shape, colour: tuple[float, ...]) -> int:
        body = pybullet.createMultiBody(
            mass,
            pybullet.createCollisionShape(**shape.geometry, physicsClientId=self._client),
            basePosition=(shape.centre[0], -shape.centre[1], -shape.centre[2]),
            baseOrientation=pybullet.getQuaternionFromEuler((0.0, shape.lean, -shape.yaw)),
            useMaximalCoordinates=True,
            physicsClientId=self._client,
        )
        pybullet.changeDynamics(body, -1, lateralFriction=1.0, physicsClientId=self._client)
        if self._gui:
            pybullet.changeVisualShape(body, -1, rgbaColor=(*colour, 1.0), physicsClientId=self._client)
        return body

    def _add_drone(self, craft: np.void, pad: NDArray[np.float64], heading: float) -> int:
        half_height = HALF_HEIGHT_SHARE * craft["radius"]
        radius = math.sqrt(craft["radius"] ** 2 - half_height**2)
        disc = {"shapeType": pybullet.GEOM_CYLINDER, "radius": radius, "height": 2 * half_height}
        ground, northward, eastward = ground_plane(self._scene, float(pad[0]), float(pad[1]))
        centre = pad[0], pad[1], ground - half_height - radius * math.hypot(northward, eastward)
        body = self._add_body(craft["mass"], Shape(disc, centre, heading), _AIRFRAME)
        pybullet.changeDynamics(
            body,
            -1,
            mass=craft["mass"],
            localInertiaDiagonal=craft["inertia"].tolist(),
            linearDamping=0.0,
            angularDamping=0.0,
            physicsClientId=self._client,
        )
        return body

    def _plant(self, layer: int, row: int) -> None:
        """Give a solid its body, unless it has one. For the ground, `row` is the drone that is near it."""
        if layer == _GROUND:
            self._lay_ground(self.airframes["position"][row], _TILE_M / 2)
        elif (layer, row) not in self._planted:
            self._planted.add((layer, row))
            body = self._add_body(0.0, solid_shape(self._scene, layer, row, self._tree_height_m), _BARK)
            self._solid_of_body[body] = layer, 0 if layer == POINTS else index_of(self._scene, layer, row)

    def _lay_ground(self, place: NDArray[np.float64], reach_m: float) -> None:
        spans = (
            range(math.floor((x - reach_m) / _TILE_M), math.floor((x + reach_m) / _TILE_M) + 1)
            for x in place[:2].tolist()
        )
        for row, column in itertools.product(*spans):
            if (_GROUND, row, column) not in self._planted:
                self._planted.add((_GROUND, row, column))
                self._add_body(0.0, ground_tile(self._scene, row * _TILE_M, column * _TILE_M, _TILE_M), _GRASS)

    def _show(self, heading: float) -> None:
        """Draw the world about the pads, and look over the swarm from behind."""
        for panel in (pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_MOUSE_PICKING, pybullet.COV_ENABLE_RENDERING):
            pybullet.configureDebugVisualizer(panel, 0, physicsClientId=self._client)
        shown, centre = np.empty((_MOST_SHOWN, 2), np.int64), self.airframes["position"].mean(axis=0)
        for layer, row in shown[: list_solids(self._scene, tuple(centre), tuple(centre), _SHOWN_M, shown)].tolist():
            self._plant(layer, row)
        if self._uneven:
            self._lay_ground(centre, _SHOWN_M)
        pybullet.configureDebugVisualizer(pybullet.COV_ENABLE_RENDERING, 1, physicsClientId=self._client)
        view = _VIEW_DISTANCE_M, -90 - math.degrees(heading), -35
        pybullet.resetDebugVisualizerCamera(*view, np.mean(self._centres, axis=0), self._client)

    def _follow_with_camera(self) -> None:
        yaw, pitch, distance = pybullet.getDebugVisualizerCamera(self._client)[8:11]
        pybullet.resetDebugVisualizerCamera(distance, yaw, pitch, np.mean(self._centres, axis=0), self._client)


def _disconnect(client: int) -> None:
    with contextlib.suppress(pybullet.error):  # closing the window has done it already
        pybullet.disconnect(client)


@kernel
def _list_in_reach(airframes: np.ndarray, scene: np.ndarray, duration_s: float, out: np.ndarray) -> int:
    """As `list_solids`, for what any drone could touch within `duration_s`, uneven ground included."""
    count = 0
    for index in range(len(airframes)):
        craft = airframes[index]
        place = craft.position[0], craft.position[1], craft.position[2]
        speed = length((craft.velocity[0], craft.velocity[1], craft.velocity[2]))
        reach = craft.radius + speed * duration_s + _PLANTING_MARGIN_M
        if ground_cell_m(scene) > 0 and gap_to_ground(scene, place, place, reach) <= 0:
            out[count, 0], out[count, 1], count = _GROUND, index, count + 1
        count += list_solids(scene, place, place, reach, out[count : (index + 1) * _MOST_IN_REACH])
    return count
