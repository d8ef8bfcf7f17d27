"""The records that join the packages' own. Positions are north-east-down metres about the site's origin."""

from hacasdm_runtime.decision.layout import NEAREST_OBSTACLES, NEAREST_PEERS, OBSERVATION_SIZE
from hacasdm_runtime.jit import record
from hacasdm_runtime.perception.distance_field import DISTANCE_FIELD
from hacasdm_runtime.perception.patch import PATCH
from hacasdm_runtime.planning.fan import FAN
from hacasdm_runtime.planning.formation import FORMATION
from hacasdm_runtime.planning.landing import LANDING, LANDING_WORK
from hacasdm_runtime.planning.lattice import LATTICE
from hacasdm_runtime.planning.way import WAY
from hacasdm_runtime.safety.plan import LIMITS
from hacasdm_runtime.safety.shield import GUARD, SHIELD_WORK

RAYS = 48

SETPOINT = record(("position", "f8", 3), ("velocity", "f8", 3), ("acceleration", "f8", 3), ("yaw_rate", "f8"))

NEARBY = record(
    ("obstacles", "i8"),
    ("obstacle", "c16", NEAREST_OBSTACLES),  # the centres of discs that stand for the nearest
    ("obstacle_radius", "f8"),  # with the tube
    ("peers", "i8"),
    ("peer", "c16", NEAREST_PEERS),
    ("peer_velocity", "c16", NEAREST_PEERS),
    ("peer_radius", "f8", NEAREST_PEERS),  # with both tubes
)
"""What the observation lists, about the drone and in the route frame."""

STATE = record(
    ("index", "i8"),  # its place in the team
    ("shield", "?"),
    ("audit", "?"),  # with the shield off, still work out the correction that it would have made
    ("sharing", "?"),
    ("planar", "?"),  # its camera has no vertical view
    ("pad_radius", "f8"),  # of the column that is clear about its pad, m
    ("rated", LIMITS),  # what its class and its autopilot's parameters allow
    ("limits", LIMITS),  # what it is flown at
    # The autopilot's estimate. Position and velocity are in the team.
    ("time", "f8"),
    ("yaw", "f8"),
    ("camera_time", "f8"),  # when its own camera last saw anything, even empty air
    ("borrowed_time", "f8"),  # when a peer's image last went into its map
    ("pad", "c16"),
    ("pad_down", "f8"),
    ("jumped", "?"),  # the position estimate is about to, although the drone has not moved
    ("on_pad", "?"),  # it is on or above that, and has yet to fly a plan
    ("formation", FORMATION),
    ("way", WAY),
    ("landing", LANDING),
    ("way_back", "c16"),  # its direction, if the drone is beyond the fence; otherwise zero
    ("nominal", "c16"),  # the velocity to which an action is added
    ("nominal_sink", "f8"),
    ("nearby", NEARBY),
    ("observation", "f4", OBSERVATION_SIZE),
    ("skill", "i8"),
    ("skill_age", "i8"),  # ticks
    ("edge_time", "f8"),  # when the edge last chose it
    ("guard", GUARD),
    ("setpoint", SETPOINT),
    ("correction", "f8"),  # how far the shield moved this tick's command, m/s
    ("shielded_action", "f4", 2),  # the horizontal action that would have given its command
)
"""All that one drone remembers from tick to tick, apart from its map, its team and its pairs."""


WORK = record(
    ("patch", PATCH),
    ("occupied", DISTANCE_FIELD),
    ("unseen", DISTANCE_FIELD),
    ("lattice", LATTICE),
    ("fan", FAN),
    ("landing", LANDING_WORK),
    ("shield", SHIELD_WORK),
    ("ray", "f8", RAYS),
    ("marching", "i8", RAYS),  # the rays that have yet to end
    ("ranked", "i8", 4),  # the best few of something, and their costs
    ("ranks", "f8", 4),
)
"""Scratch space, which any number of drones on one thread can share."""
