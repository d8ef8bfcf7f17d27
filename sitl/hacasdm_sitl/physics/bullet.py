"""Rigid quadrotors among trees, in PyBullet. Bodies are placed once, and then move only by force and contact."""

import contextlib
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

STEP_S = 0.01
_PLANTING_MARGIN_M = 0.1
_VIEW_DISTANCE_M = 7.0
_ORIGIN = (0.0, 0.0, 0.0)


class BulletWorld:
    """Steps `airframes`, which start on flat ground at `pads` [N, 2], among `trees` [M, 3] of north, east and radius.

    A tree becomes a body only once a drone could reach it, so a step costs the same on any size of map.
    """

    def __init__(
        self,
        airframes: np.ndarray,
        pads: NDArray[np.float64],
        heading: float,
        trees: NDArray[np.float64],
        tree_height_m: float,
        gui: bool = False,
        step_s: float = STEP_S,
    ) -> None:
        self.airframes, self._step_s = airframes, step_s
        self.drone_contacts: set[tuple[int, int]] = set()  # the lower index first
        self.tree_contacts: set[tuple[int, int]] = set()  # drone, tree
        self._trees, self._tree_height_m, self._gui = trees, tree_height_m, gui
        self._planted = np.zeros(len(trees), np.bool_)
        self._tree_of_body: dict[int, int] = {}
        self._wrenches = np.zeros((len(airframes), 2, 3))
        self._client = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
        if self._client < 0:
            raise InputError("--gui: PyBullet cannot open a window")
        self._disconnect = weakref.finalize(self, _disconnect, self._client)
        pybullet.setGravity(0.0, 0.0, -GRAVITY, self._client)
        pybullet.setTimeStep(step_s, self._client)
        self._ground = self._add_body(0.0, _ORIGIN, 0.0, (0.45, 0.55, 0.35), shapeType=pybullet.GEOM_PLANE)
        self._bodies = [self._add_drone(craft, pad, heading) for craft, pad in zip(airframes, pads, strict=True)]
        self._read()
        if gui:
            self._show(heading)

    def advance(self, duration_s: float, wind: tuple[float, float], nearby: NDArray[np.intp]) -> None:
        """Fly for a whole number of steps. `nearby` lists the trees that are worth looking at."""
        try:
            while (tree := _tree_in_reach(self.airframes, self._trees, nearby, self._planted, duration_s)) >= 0:
                self._plant(tree)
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
            if contact[8] <= 0.0 and self._ground not in contact[1:3]:  # the gap; the two bodies
                drone, other = sorted(contact[1:3])  # drones were made before trees
                if other in self._tree_of_body:
                    self.tree_contacts.add((self._bodies.index(drone), self._tree_of_body[other]))
                else:
                    self.drone_contacts.add((self._bodies.index(drone), self._bodies.index(other)))

    def _add_body(
        self, mass: float, place: tuple[float, ...], yaw: float, colour: tuple[float, ...], **shape: float
    ) -> int:
        body = pybullet.createMultiBody(
            mass,
            pybullet.createCollisionShape(**shape, physicsClientId=self._client),
            basePosition=(place[0], -place[1], -place[2]),
            baseOrientation=(0.0, 0.0, -math.sin(yaw / 2), math.cos(yaw / 2)),
            useMaximalCoordinates=True,
            physicsClientId=self._client,
        )
        pybullet.changeDynamics(body, -1, lateralFriction=1.0, physicsClientId=self._client)
        if self._gui:
            pybullet.changeVisualShape(body, -1, rgbaColor=(*colour, 1.0), physicsClientId=self._client)
        return body

    def _add_drone(self, craft: np.void, pad: NDArray[np.float64], heading: float) -> int:
        half_height = HALF_HEIGHT_SHARE * craft["radius"]
        body = self._add_body(
            craft["mass"],
            (pad[0], pad[1], -half_height),
            heading,
            (0.9, 0.3, 0.1),
            shapeType=pybullet.GEOM_CYLINDER,
            radius=math.sqrt(craft["radius"] ** 2 - half_height**2),
            height=2 * half_height,
        )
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

    def _plant(self, tree: int) -> None:
        north, east, radius = self._trees[tree]
        body = self._add_body(
            0.0,
            (north, east, -self._tree_height_m / 2),
            0.0,
            (0.4, 0.28, 0.18),
            shapeType=pybullet.GEOM_CYLINDER,
            radius=radius,
            height=self._tree_height_m,
        )
        self._planted[tree], self._tree_of_body[body] = True, tree

    def _show(self, heading: float) -> None:
        """Draw every tree, and look over the swarm from behind."""
        for panel in (pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_MOUSE_PICKING, pybullet.COV_ENABLE_RENDERING):
            pybullet.configureDebugVisualizer(panel, 0, physicsClientId=self._client)
        for tree in range(len(self._trees)):
            self._plant(tree)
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
def _tree_in_reach(
    airframes: np.ndarray, trees: np.ndarray, nearby: np.ndarray, planted: np.ndarray, duration_s: float
) -> int:
    """A tree without a body that some drone could touch within `duration_s`, or -1."""
    for index in range(len(airframes)):
        craft = airframes[index]
        reach = craft.radius + math.hypot(craft.velocity[0], craft.velocity[1]) * duration_s + _PLANTING_MARGIN_M
        for tree in nearby:
            north, east = trees[tree, 0] - craft.position[0], trees[tree, 1] - craft.position[1]
            if north * north + east * east < (reach + trees[tree, 2]) ** 2 and not planted[tree]:
                return tree
    return -1
