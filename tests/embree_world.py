"""A course as triangles in Embree, which is the oracle and the peer of the project's own ray casting."""

import numpy as np
import trimesh
from embreex import mesh_construction, rtcore_scene

TRUNK_HEIGHT_M = 60.0


class EmbreeWorld:
    """Round solids become polygons of so many `sides`, which lie just inside them."""

    def __init__(self, course, sides=16):
        mesh = trimesh.util.concatenate(list(_meshes(course, sides)))
        self._scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._scene, mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32))

    def cast(self, origins, directions):
        """The range along each ray, of float32 [R, 3], or 1e37 if it meets nothing."""
        return self._scene.run(origins, directions, query="DISTANCE")


def rays(position, attitude, view_rad, vertical_view_rad, rows, columns):
    """Origins and directions through a grid of places in an image, as shares of its height and of its width."""
    dip, azimuth = np.meshgrid((rows - 0.5) * vertical_view_rad, (columns - 0.5) * view_rad, indexing="ij")
    body = np.stack([np.cos(dip) * np.cos(azimuth), np.cos(dip) * np.sin(azimuth), np.sin(dip)], axis=-1).reshape(-1, 3)
    directions = body @ trimesh.transformations.euler_matrix(*attitude, "sxyz")[:3, :3].T
    return np.full(directions.shape, position, np.float32), directions.astype(np.float32)


def _meshes(course, sides):
    move = trimesh.transformations.translation_matrix
    for north, east, radius in course.trees:
        yield trimesh.creation.cylinder(radius, TRUNK_HEIGHT_M, sides, transform=move((north, east, 0)))
    ball = trimesh.creation.icosphere(1 if sides <= 16 else 2)
    for *ends, radius in course.limbs:
        yield trimesh.creation.cylinder(radius, sections=sides, segment=np.reshape(ends, (2, 3)))
        yield _copies(ball, radius, np.reshape(ends, (2, 3)))
    for block in course.blocks:
        turn = trimesh.transformations.rotation_matrix(block[6], (0, 0, 1))
        yield trimesh.creation.box(2 * block[3:6], move(block[:3]) @ turn)
    if len(course.points):
        yield _copies(ball, 0.025, course.points)
    south, west, cell_m, down = course.ground or (-500, -500, 1000, np.zeros((2, 2)))
    north, east = np.indices(down.shape) * cell_m
    node = np.arange(down.size).reshape(down.shape)
    a, b, c, d = node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    yield trimesh.Trimesh(np.stack([south + north, west + east, down], axis=-1).reshape(-1, 3), faces, process=False)


def _copies(ball, radius, centres):
    faces = ball.faces + len(ball.vertices) * np.arange(len(centres))[:, None, None]
    vertices = centres[:, None] + radius * ball.vertices
    return trimesh.Trimesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), process=False)
