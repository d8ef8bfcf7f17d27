"""A scan's points in a balanced k-d tree of bounding balls, so that a query costs the same in any size of scan.

Node 1 is the root, and node k has the children 2k and 2k + 1. The nodes of one level share the points equally and in
order, so a node needs no pointers: it is just the centre and radius of a ball about its points.
"""

import math
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.jit import Array, allocating_kernel, inlined, kernel

LEAF_POINTS = 16
"""The most that a leaf holds."""


class PointTree(NamedTuple):
    """Where a tree lies in a flat array."""

    size: int
    """How many points it holds."""
    leaves: int
    first_node: int
    first_point: int


def count_leaves(points: int) -> int:
    """The power of two that is enough for so many points."""
    return 1 << ((points - 1) // LEAF_POINTS).bit_length()


@allocating_kernel
def build_tree(points: Array, nodes: Array) -> None:
    """Reorder `points` [P, 3] in place, and fill in `nodes` [2 * leaves, 4]."""
    low, high = np.empty(3, np.float32), np.empty(3, np.float32)
    nodes[0], node = 0, 1
    while node:
        first, end = _share(node, len(points))
        low[:], high[:] = np.inf, -np.inf
        for point in range(first, end):
            for axis in range(3):
                low[axis], high[axis] = min(low[axis], points[point, axis]), max(high[axis], points[point, axis])
        for axis in range(3):
            nodes[node, axis] = (low[axis] + high[axis]) / 2
        north, east, down, squared = nodes[node, 0], nodes[node, 1], nodes[node, 2], np.float32(0)
        for point in range(first, end):
            squared = max(
                squared,
                (points[point, 0] - north) ** 2 + (points[point, 1] - east) ** 2 + (points[point, 2] - down) ** 2,
            )
        nodes[node, 3] = math.sqrt(squared)
        if 2 * node < len(nodes):
            high -= low
            _partition(points, first, end - 1, _share(2 * node, len(points))[1], int(high.argmax()))
            node *= 2
        else:
            node = after(node)


@inlined
def root(tree: PointTree) -> int:
    """Where a walk starts. It goes on to `2 * node` or to `after(node)`, and ends at 0."""
    return 1 if tree.size else 0


@inlined
def after(node: int) -> int:
    """The next node of a walk that leaves out all that is under this one."""
    while node & 1:
        node >>= 1
    return node + 1 if node else 0


@inlined
def points_of(tree: PointTree, leaf: int) -> range:
    """Where in the array each point of a leaf begins."""
    first, end = (leaf - tree.leaves) * tree.size // tree.leaves, (leaf + 1 - tree.leaves) * tree.size // tree.leaves
    return range(tree.first_point + 3 * first, tree.first_point + 3 * end, 3)


@inlined
def _share(node: int, points: int) -> tuple[int, int]:
    level = math.frexp(node)[1] - 1
    place = node - (1 << level)
    return place * points >> level, (place + 1) * points >> level


@kernel
def _partition(points: Array, first: int, last: int, middle: int, axis: int) -> None:
    """Hoare's selection: afterwards no point before `middle` is farther along `axis` than any from there on."""
    while first < last:
        pivot, left, right = points[middle, axis], first, last
        while left <= right:
            while points[left, axis] < pivot:
                left += 1
            while points[right, axis] > pivot:
                right -= 1
            if left <= right:
                for column in range(3):
                    points[left, column], points[right, column] = points[right, column], points[left, column]
                left, right = left + 1, right - 1
        first, last = left if right < middle else first, right if middle < left else last
