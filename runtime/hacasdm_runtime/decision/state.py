"""The records that the kernels work on. Positions are north-east-down metres about the site's origin.

"Route frame" means x along the route and y to its right, about the drone's predicted position. Each record is a numpy
structured type of fixed size, so one drone and a thousand are both one flat array.
"""

from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.decision.scan import SECTORS
from hacasdm_runtime.jit import record

MAP_DISCS = 64
GRID_CELLS = 64
NEAR_DISCS = 112
NEAR_EDGES = 32
CANDIDATES = 32
RAYS = 48
WAVES = 5
HISTORY_TICKS = 12


SCAN = record(
    ("time", "f8"),
    ("north", "f8"),
    ("east", "f8"),
    ("first_bearing", "f8"),
    ("step", "f8"),
    ("reach", "f8"),
    ("ranges", "u1", SECTORS),
)
"""`scan.Scan`, as a record."""

GRID = record(
    ("row", "i8"),  # the cell at the middle of the window
    ("column", "i8"),
    ("bits", "u8", GRID_CELLS),  # one word a row; both axes wrap around
)
"""A square window of cells, one bit each."""

SIGHTING = record(
    ("north", "f4"),  # the disc's centre
    ("east", "f4"),
    ("radius", "f4"),
    ("error", "f4"),  # standard deviation of its position, m
    ("whole", "?"),  # both edges were seen, so the disc is the obstacle rather than a piece of it
    ("surface", "f4", (3, 2)),  # the first, middle and last of its returns
)

VIEW = record(
    ("scan", SCAN),
    ("vouches", "f8"),  # how far this camera would see the site's thinnest obstacle, m
    ("count", "i8"),
    ("free", GRID),
    ("sightings", SIGHTING, SECTORS),
    ("ends", "i8", SECTORS),  # scratch: the last sector of each run of returns still to be fitted
)
"""What one scan shows: discs, and the cells that it vouches for."""

MAP = record(
    ("north", "f4", MAP_DISCS),  # unused places lie very far away
    ("east", "f4", MAP_DISCS),
    ("radius", "f4", MAP_DISCS),
    ("weight", "f4", MAP_DISCS),  # evidence: inverse variance of the position, fading with time
    ("life", "f4", MAP_DISCS),  # seconds until it is forgotten, unless seen again
    ("count", "i8"),
    ("turn", "i8"),  # which share of the discs is checked for duplicates this tick
    ("free", GRID),  # cells vouched for lately
    ("free_before", GRID),  # and in the period before that
    ("free_since", "f8"),
)
"""One drone's obstacle map."""

MEMBER = record(
    ("position", "f8", 3),  # as last reported
    ("velocity", "f8", 3),
    ("time", "f8"),  # of that report
    ("trend", "f8", 2),  # the horizontal velocity that it is heading for, by its last two reports
    ("now", "f8", 3),  # the position carried forward to this tick
    ("slot", "f8", 2),  # along and across
    ("radius", "f8"),
    ("thinnest_rad", "f8"),  # of its camera
    ("vouches", "f8"),  # how far its camera vouches, m
    ("known", "?"),  # in the air, as far as we know
    ("member", "?"),  # says that it flies with the formation
    ("counted", "?"),  # a member, and heard lately
    ("fused", "?"),  # its scans go into our map
)
"""What a drone knows of one drone of the fleet. A `team` is an array of these, with the drone itself among them."""

SURROUNDINGS = record(
    ("discs", "i8"),
    ("still", "i8"),  # how many of the discs, from the first, are obstacles rather than flying peers
    ("edges", "i8"),
    ("disc", "f4", (NEAR_DISCS, 6)),  # x, y, keep-out radius, x and y velocity, growth of the radius per second
    ("edge", "f4", (NEAR_EDGES, 5)),  # fence: x and y of one end, x and y to the other end, keep-out distance
)
"""All that is near enough to matter this tick, in the route frame, grown by the drone's radius and its margins."""

LIMITS = record(
    ("speed", "f8"),
    ("team_speed", "f8"),  # the formation's cruise
    ("climb", "f8"),
    ("accel", "f8"),
    ("jerk", "f8"),
    ("climb_accel", "f8"),
    ("climb_jerk", "f8"),
    ("yaw_rate", "f8"),
    ("delay", "f8"),  # by which the vehicle trails the position of its reference, s
    ("lag", "f8"),  # from deciding on a setpoint to flying it, s
    ("accuracy", "f8"),  # reported standard deviation of the position, m
    ("coast_s", "f8"),  # a silent peer may fly on for its speed times this
    ("below", "f8"),  # the height band about the route
    ("above", "f8"),
    ("thinnest", "f8"),  # the site's thinnest obstacle, m
)

TRACKING = record(
    ("started", "?"),  # the reference has been put where the vehicle is
    ("history", "f8", (HISTORY_TICKS, 3)),  # the reference's position at this tick and those before it
    ("velocity", "f8", 3),  # of the reference, a delay ago
    ("expected", "f8", (2, 2)),  # the horizontal setpoint through half of the lag, and through all of it
    ("velocity_error", "f8", 2),  # the part of the vehicle's velocity that the setpoints do not explain
    ("error", "f8", 3),  # from where the reference was then to where the vehicle is, m
    ("mean_square", "f8"),  # of the horizontal error, lately
    ("agility", "f8"),  # the share of its rated limits that it is flown at
)
"""How well one drone follows its reference."""

MIND = record(
    ("index", "i8"),  # its place in the team
    ("shield", "?"),
    ("audit", "?"),  # with the shield off, still work out the correction that it would have made
    ("sharing", "?"),
    ("rated", LIMITS),  # what its class and its autopilot's parameters allow
    ("limits", LIMITS),  # what it is flown at
    ("tracking", TRACKING),
    # the autopilot's estimate; position and velocity are in the team
    ("time", "f8"),
    ("yaw", "f8"),
    ("camera_time", "f8"),  # when its own camera last saw anything, even empty air
    # the formation
    ("progress", "f8"),  # the team's distance along the route table
    ("stalled", "f8"),  # seconds without progress
    ("stall_mark", "f8"),
    ("centre", "f8", 2),  # north and east of the route there
    ("breached", "?"),  # it is beyond the fence, or will be by the time that a command bites
    ("along", "f8", 2),  # north and east of the route frame's x axis
    ("slot_error", "f8", 3),  # to its slot, about the team's centre
    ("route_error", "f8", 3),  # from the team's centre to the route
    ("team_velocity", "f8", 3),
    ("straggle", "f8"),  # how far the worst member is from its slot
    ("turn", "f8"),  # of the formation over the next few metres, rad
    ("nominal", "f8", 3),  # the plain formation-keeping velocity
    ("top_speed", "f8"),  # of a command here: the route's cap, or what regaining the slot takes if that is more
    ("latitude", "f8"),  # the share of an action that counts: it fades at the goal, and while the team is held up
    ("arrived", "?"),
    ("stuck", "i8"),  # ticks for which it has wanted to move, and not
    ("detour", "i8"),  # ticks left of its way out of a dead end
    ("beyond", "f8", 3),  # the line that the way out leads past: its normal, north and east, and its offset
    # where a command given now takes hold
    ("ahead", "f8", 2),  # north and east
    ("ahead_velocity", "f8", 2),  # route frame
    # the reference, and the setpoint cut from it
    ("position", "f8", 3),
    ("velocity", "f8", 3),
    ("acceleration", "f8", 3),
    ("setpoint", "f8", 3),  # its velocity
    ("setpoint_position", "f8", 3),
    ("drift", "f8", 2),  # the part of the velocity's error that is taken to last
    ("margin", "f8"),  # kept from obstacles, m
    ("yaw_rate", "f8"),
    # the shield
    ("escape", "f8", 2),  # the command last found to lead clear, north and east
    ("correction", "f8"),  # how far it moved this tick's command, m/s
    ("advice", "f4", 2),  # the horizontal action that would have given its command
    # the skill
    ("skill", "i8"),
    ("skill_age", "i8"),  # ticks
    ("edge_time", "f8"),  # when the edge last chose it
    ("ranked", "i8", 4),  # scratch for picking the best few of something
    ("ranks", "f8", 4),
    ("observation", "f4", OBSERVATION_SIZE),
    ("map", MAP),
    ("around", SURROUNDINGS),
)
"""Everything that one drone remembers from tick to tick, apart from its team."""

WORK = record(
    ("first", "f4", (2, CANDIDATES)),  # each candidate's first command, x and y
    ("then", "f4", (2, CANDIDATES)),  # and the one that follows it
    ("position", "f4", (2, CANDIDATES)),
    ("moved", "f4", (2, CANDIDATES)),
    ("velocity", "f4", (2, CANDIDATES)),
    ("acceleration", "f4", (2, CANDIDATES)),
    ("midway", "f4", (2, CANDIDATES)),  # the position after half a second
    ("seconds", "f4", CANDIDATES),  # into the look-ahead, at the middle of the last step
    ("urgency", "f4", CANDIDATES),
    ("inverse_step", "f4", CANDIDATES),
    ("intrusion", "f4", CANDIDATES),  # into keep-outs: the deepest, and a little for how long it lasts
    ("deepest", "f4", CANDIDATES),
    ("ray", "f4", RAYS),
    ("passable", "u8", GRID_CELLS),
    ("waves", "u8", (WAVES, GRID_CELLS + 2)),  # the last few of a search, with an empty row at each end
)
"""Scratch space, which any number of drones on one thread can share."""
