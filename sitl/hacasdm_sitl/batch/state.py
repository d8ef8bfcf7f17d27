"""The batch simulator's records: W worlds of N drones each."""

from typing import NamedTuple

from hacasdm_runtime.jit import Array, record
from hacasdm_sitl.physics.response import LOOPS

SUBSTEPS = 2
"""Steps of the dynamics in one control tick."""
SENT_TICKS = 8
"""Setpoints are remembered this long, which bounds the command delay."""
NEWS_TICKS = 16
"""And state reports this long, which bounds the radio's delay."""

WORLD = record(
    ("tick", "i8"),
    ("limit", "i8"),  # the last tick of the episode
    ("live", "?"),  # an episode is under way
    ("random", "u8"),  # the state of this world's own generator, so that an episode depends on its seed alone
    ("first_tick", "i8"),  # before the episode: when the radios came on, and the cameras
    ("first_image", "i8"),
    ("rows", "i8"),  # how many of each table are in use
    ("edges", "i8"),
    ("wind", "f8", 2),
    ("gust", "f8", 2),
    ("gust_mps", "f8"),
    ("command_delay", "i8"),  # substeps
    ("peer_delay", "i8"),  # ticks, 1 at least
    ("peer_loss", "f8"),
    ("range_noise", "f8"),
)

BODY = record(
    ("position", "f8", 3),
    ("velocity", "f8", 3),
    ("lean", "c16"),  # the horizontal acceleration that thrust gives
    ("lean_rate", "c16"),
    ("level", LOOPS),  # its autopilot's
    ("vertical", LOOPS),
    ("yaw", "f8"),
    ("yaw_rate", "f8"),
    ("bias", "f8", 3),  # of its position estimate
    ("wander", "c16", 2),  # of its horizontal position and velocity estimates
    ("wander_mps", "f8"),  # the RMS of the second
    ("heading_bias", "f8"),
    ("radius", "f8"),
    ("true_accel", "f8"),  # the most that the airframe gives, whatever is asked; 0 for no such limit
    ("horizontal_view", "f8"),  # the camera, in radians and metres
    ("vertical_view", "f8"),
    ("range", "f8"),
    ("thinnest", "f8"),
    ("latency", "i8"),  # ticks
    ("period", "i8"),
    ("was", "f8", 3),  # its position a tick ago
    ("goal", "f8", 3),
    ("sent", "f8", (SENT_TICKS, 10)),  # setpoints: position (NaN for none), velocity, acceleration, yaw rate
    ("reported", "f8", (NEWS_TICKS, 6)),  # its estimate: position, velocity
)

OUTCOME = record(
    ("gap", "f4"),  # the least true gap to anything solid or the fence during the tick, up to 1 m; negative is contact
    ("gain", "f4"),  # speed toward the goal, as a share of the team's cruise
    ("slot_error", "f4"),  # m, about the team's centre
    ("route_error", "f4"),
    ("effort", "f4"),  # acceleration, m/s²
    ("correction", "f4"),  # by the shield, m/s
    ("advice", "f4", 2),  # the shielded action
    ("arrived", "?"),
)
"""What one tick brought one drone."""


class Worlds(NamedTuple):
    """Every array of the simulator. Each has the world as its first axis."""

    world: Array
    """WORLD [W]"""
    body: Array
    """BODY [W, N]: the truth."""
    state: Array
    """STATE [W, N]: what each drone believes."""
    map: Array
    """VOXEL_MAP [W, N]"""
    team: Array
    """MEMBER [W, N, N]"""
    pairs: Array
    """PAIR [W, N, N]"""
    images: Array
    """IMAGE [W, N, depth]: each camera's latest, by tick."""
    messages: Array
    """MESSAGE [W, N, depth]: what each drone last sent, by tick."""
    outcome: Array
    """OUTCOME [W, N]"""
    observation: Array
    """float32 [W, N, observation]"""
    scenes: Array
    """float32: the worlds' scenes, end to end. Worlds that cross one scan share it."""
    scene_at: Array
    """int64 [W, 2]: where each world's starts and ends."""
    route: Array
    """float64 [W, rows, 6]"""
    fence: Array
    """complex128 [W, edges, 2]"""
