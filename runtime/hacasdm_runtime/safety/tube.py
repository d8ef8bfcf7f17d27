"""The tube about a plan's path: the hull, and bounds on the errors of tracking and of position.

The tracking bound starts from what was measured on real firmware in calm air, and grows with the error that the drone
measures for itself, as in gusts. The errors are independent, so they add in quadrature.
"""

import math

from hacasdm_runtime.geometry import clip, length, limited, norm
from hacasdm_runtime.jit import Record, inlined, kernel, record
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.plan import expected_place

TRACKING_BOUND_M = 0.25
"""Between the vehicle and its path, horizontally, in calm air."""
CREEP_BOUND_M, CREEP_MPS = 0.19, 0.5
"""The same, for a drone that has settled and flies no faster than this."""
VERTICAL_BOUND_M = 0.25
BOUND_PER_RMS = 2.0
"""The tracking bound is at least this many times the recent RMS error."""
WIDEST_BOUND_M = 0.65
"""A wider tube could not leave the metre that is clear about a pad."""
POSITION_SIGMAS = 3.0
"""Standard deviations of position error that are allowed for."""
HEADING_BOUND_M = 0.1
"""How far a peer's error of heading misplaces what it last saw of an obstacle: 2° at 3 m."""
SLACK_M = 0.03
"""New plans keep this much more, so that a slightly wider tube or a fresh return does not break the last one."""
CALM_MARGIN_M = 0.3
"""Roughly what a drone keeps beyond its hull from a separating plane, at best."""

LEASH_M = 1.0
"""The reference is dragged along by a vehicle farther from it than this, so that no error builds up to a dash."""
GENTLE_FROM_M, GENTLEST_AT_M = 0.18, 0.5
"""The RMS tracking errors between which the limits fall from their rated values to `GENTLEST` of them."""
GENTLEST = 0.4

_SETTLING_TICKS, _LEAST_CREEP_TICKS = 8, 8
_CENTRED_SHARE = 0.5  # of the bound: the path is moved after a vehicle that is farther off it than this
_ERROR_RISE_S, _ERROR_FALL_S = 1.0, 10.0
_EASING_S, _RECOVERY_S = 1.5, 15.0

TUBE = record(
    ("hull", "f8"),  # the drone's radius, m
    ("error", "c16"),  # from where the vehicle should be to where it is
    ("sunk", "f8"),  # and likewise downward
    ("mean_square", "f8"),  # of that, lately
    ("wander", "f8"),  # of its position estimate, beyond a quiet one's: a standard deviation on each axis, m
    ("agility", "f8"),  # the share of its rated limits that it is flown at
    ("bound", "f8"),  # on the tracking error, m
    ("radius", "f8"),  # kept from the middle of every column that is not free
    ("full_radius", "f8"),  # what that is in flight, and while it creeps
    ("creep_radius", "f8"),
    ("held_up", "i8"),  # ticks for which it has been slow, and kept from a faster command
    ("creeping", "i8"),  # ticks for which it has; 0 if it does not
    ("half_height", "f8"),
    ("site_radius", "f8"),  # kept from the fence and from separating planes, which are in the site's frame
)


@inlined
def note_error(tube: Record, error: complex) -> None:
    change = error.real**2 + error.imag**2 - tube.mean_square
    tube.error = error
    tube.mean_square += change * TICK_S / (_ERROR_RISE_S if change > 0 else _ERROR_FALL_S)


@kernel
def measure_tracking(tube: Record, reference: Record, limits: Record, place: complex, down: float) -> None:
    """Compare the vehicle with where it should be."""
    error = place - expected_place(reference, limits)
    reference.level.position += error - limited(error, LEASH_M)
    note_error(tube, limited(error, LEASH_M))
    reference.offset = tube.error - limited(tube.error, _CENTRED_SHARE * tube.bound)
    vertical = reference.vertical
    tube.sunk = sunk = down - vertical.position.real + limits.delay * vertical.velocity.real
    vertical.position += sunk - clip(sunk, -LEASH_M, LEASH_M)


@kernel
def size_tube(tube: Record, accuracy: float, cell: float, borrowed: bool) -> None:
    """A drone's own steady error cancels in its own map. With `borrowed` images, a peer's and its own both count."""
    tube.bound = clip(BOUND_PER_RMS * math.sqrt(tube.mean_square), TRACKING_BOUND_M, WIDEST_BOUND_M)
    position = POSITION_SIGMAS * accuracy
    blur = math.sqrt(2) * POSITION_SIGMAS * tube.wander  # it errs one way as it maps, and another as it passes
    registration = max(math.sqrt(2) * position if borrowed else 0.0, blur)
    skew = norm(registration, HEADING_BOUND_M if borrowed else 0.0)
    others, creep_bound = (
        norm(skew, cell * math.sqrt(0.5)),
        clip(BOUND_PER_RMS * math.sqrt(tube.mean_square), CREEP_BOUND_M, tube.bound),
    )
    tube.full_radius, tube.creep_radius = (
        tube.hull + norm(tube.bound, others) + SLACK_M,
        tube.hull + norm(creep_bound, others) + SLACK_M,
    )
    tube.radius = tube.creep_radius if tube.creeping else tube.full_radius
    tube.half_height = tube.hull + norm(VERTICAL_BOUND_M, max(0.5 * registration, blur))
    tube.site_radius = tube.hull + norm(tube.bound, position) + SLACK_M


@kernel
def choose_pace(tube: Record, speed: float, refused: bool, room: float) -> None:
    """A drone that is held up creeps, in a narrower tube, until its plan has `room` to spare for the full one."""
    tube.held_up = tube.held_up + 1 if speed < CREEP_MPS and (refused or tube.held_up) else 0
    if tube.creeping:
        done = tube.creeping > _LEAST_CREEP_TICKS and room > tube.full_radius - tube.creep_radius
        tube.creeping, tube.held_up = 0 if done else tube.creeping + 1, 0
    elif tube.held_up >= _SETTLING_TICKS and refused:
        tube.creeping = 1


@inlined
def growth(tube: Record) -> float:
    """How much more than in calm air it keeps from its peers."""
    return max(tube.site_radius - tube.hull - CALM_MARGIN_M - SLACK_M, 0.0)


@inlined
def strays(tube: Record) -> bool:
    return length(tube.error) > tube.bound or abs(tube.sunk) > VERTICAL_BOUND_M


@kernel
def ease_limits(tube: Record, rated: Record, limits: Record) -> None:
    """Fly a vehicle that does not follow well more gently. Plans already made stand."""
    strain = clip((math.sqrt(tube.mean_square) - GENTLE_FROM_M) / (GENTLEST_AT_M - GENTLE_FROM_M), 0.0, 1.0)
    change = 1 - (1 - GENTLEST) * strain - tube.agility
    tube.agility += change * TICK_S / (_EASING_S if change < 0 else _RECOVERY_S)
    # Speed falls with acceleration, so that the time to stop stays the same, and the distance shrinks.
    limits.speed, limits.accel = tube.agility * rated.speed, tube.agility * rated.accel
    limits.jerk, limits.team_speed = tube.agility * rated.jerk, min(rated.team_speed, limits.speed)
    limits.climb = min(rated.climb, 0.7 * limits.speed)
