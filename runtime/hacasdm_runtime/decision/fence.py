"""The fence as the kernels meet it: edges to keep away from, or a line to get back across."""

import math

from hacasdm_runtime.decision.state import NEAR_EDGES
from hacasdm_runtime.geometry import clip, norm, to_route
from hacasdm_runtime.jit import Array, Record, inlined, kernel

FENCE_MARGIN_M = 0.4
RETURN_MPS = 1.0


@inlined
def _to_edge(mind: Record, fence: Array, edge: int) -> tuple[float, float]:
    """North and east from where the drone will be to the nearest point of an edge."""
    north, east = fence[edge, 0] - mind.ahead[0], fence[edge, 1] - mind.ahead[1]
    run_north, run_east = fence[edge, 2], fence[edge, 3]
    share = clip(-(north * run_north + east * run_east) / (run_north**2 + run_east**2), 0.0, 1.0)
    return north + share * run_north, east + share * run_east


@kernel
def heed_fence(mind: Record, fence: Array) -> None:
    """A drone that a gust has put beyond the fence makes straight for the nearest edge, and the policy has no say.

    It is beyond if an odd number of edges lie between it and the route, which is always within.
    """
    north, east = mind.centre[0] - mind.ahead[0], mind.centre[1] - mind.ahead[1]
    crossings = 0
    for edge in range(len(fence)):
        x, y = fence[edge, 0] - mind.ahead[0], fence[edge, 1] - mind.ahead[1]
        run_x, run_y = fence[edge, 2], fence[edge, 3]
        straddles = (north * y - east * x > 0) != (north * (y + run_y) - east * (x + run_x) > 0)
        parts = (run_y * x - run_x * y > 0) != (run_y * (x - north) - run_x * (y - east) > 0)
        crossings += straddles and parts
    mind.breached = crossings % 2 == 1
    if mind.breached:
        _head_back(mind, fence)


@kernel
def _head_back(mind: Record, fence: Array) -> None:
    mind.latitude, mind.top_speed = 0.0, min(RETURN_MPS, mind.limits.speed)
    least = math.inf
    for edge in range(len(fence)):
        north, east = _to_edge(mind, fence, edge)
        distance = norm(north, east) + 1e-9
        if distance < least:
            least = distance
            mind.nominal[0], mind.nominal[1] = mind.top_speed * north / distance, mind.top_speed * east / distance


@kernel
def gather_edges(mind: Record, fence: Array, around: Record, keep_out: float, horizon: float) -> None:
    """Take the edges within the horizon; if there are too many, those within a nearer one. None bars the way back."""
    around.edges = 0
    while not mind.breached:
        for edge in range(len(fence)):
            north, east = _to_edge(mind, fence, edge)
            if norm(north, east) < horizon:
                row = around.edges
                around.edges += 1
                if row < NEAR_EDGES:
                    start = fence[edge, 0] - mind.ahead[0], fence[edge, 1] - mind.ahead[1]
                    around.edge[row, 0], around.edge[row, 1] = to_route(mind, start[0], start[1])
                    around.edge[row, 2], around.edge[row, 3] = to_route(mind, fence[edge, 2], fence[edge, 3])
                    around.edge[row, 4] = clip(norm(north, east), 0.7 * keep_out, keep_out)
        if around.edges <= NEAR_EDGES:
            return
        around.edges, horizon = 0, 0.7 * horizon
