"""How wide a body can cross a stand of trees."""

import numpy as np
import shapely
from numpy.typing import NDArray


def widest_passage(trees: NDArray[np.float64]) -> float:
    """The narrowest gap on the best way along the map's longer side, within its edges, in metres.

    A body is stopped once gaps too narrow for it chain the two edges together. So gaps between neighbouring trunks
    (the Delaunay edges) are closed from the narrowest up, until they do.
    """
    trees = trees[np.argsort(-trees[:, 2], kind="stable")]
    centres, thickest = np.unique(trees[:, 0] + 1j * trees[:, 1], return_index=True)
    radii = trees[thickest, 2]
    points = np.column_stack([centres.real, centres.imag])
    ends = shapely.get_coordinates(shapely.delaunay_triangles(shapely.multipoints(points), only_edges=True))
    first, second = np.searchsorted(centres, ends[:, 0] + 1j * ends[:, 1]).reshape(-1, 2).T
    gaps = np.abs(centres[first] - centres[second]) - radii[first] - radii[second]

    across = points[:, np.ptp(points, axis=0).argmin()]
    each, left, right = np.arange(len(radii)), len(radii), len(radii) + 1
    first = np.concatenate([first, each, each])
    second = np.concatenate([second, np.full_like(each, left), np.full_like(each, right)])
    gaps = np.concatenate([gaps, across - across.min() - radii, across.max() - across - radii])

    leaders = list(range(right + 1))

    def leader(member: int) -> int:
        while leaders[member] != member:
            leaders[member] = member = leaders[leaders[member]]
        return member

    order = np.argsort(gaps)
    for gap, one, other in zip(gaps[order].tolist(), first[order].tolist(), second[order].tolist(), strict=True):
        leaders[leader(one)] = leader(other)
        if leader(left) == leader(right):
            return max(gap, 0.0)
    return 0.0
