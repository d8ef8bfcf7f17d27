"""Drawing metres north and east as SVG shapes."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike, NDArray

WIDTH_PX = 640  # one column, so that a phone shows the text at over half its size
FONT_PX = 17
LETTER_PX = 0.62 * FONT_PX  # wide enough for the usual sans-serif faces
MARGIN_PX = 14

_STYLE = f"""
text{{font:{FONT_PX}px sans-serif;fill:#222;paint-order:stroke;stroke:#fff;stroke-width:3px;stroke-linejoin:round}}
.title,.heading{{font-weight:bold}} polyline{{fill:none;stroke-linejoin:round;stroke-linecap:round}}
.ruler{{stroke:#222;stroke-width:2}}
"""


@dataclass(frozen=True)
class View:
    """A rectangle of the site, drawn north up in the middle of the picture's width."""

    south_west: NDArray[np.float64]
    north_east: NDArray[np.float64]
    scale: float  # pixels a metre
    top_px: float

    @property
    def size_px(self) -> NDArray[np.float64]:
        """Its width and height."""
        return (self.north_east - self.south_west)[::-1] * self.scale

    @property
    def corner_px(self) -> NDArray[np.float64]:
        """Its upper left corner."""
        return np.array([(WIDTH_PX - self.size_px[0]) / 2, self.top_px])

    def pixels(self, points: ArrayLike) -> NDArray[np.float64]:
        """[M, 2] x and y of rows that start with north and east."""
        north, east = np.asarray(points)[:, :2].T
        from_corner_m = np.column_stack([east - self.south_west[1], self.north_east[0] - north])
        return (self.corner_px + self.scale * from_corner_m).round(1)

    def holds(self, points: NDArray[np.float64], beyond_m: ArrayLike = 0.0) -> NDArray[np.bool_]:
        """Which points lie in it, or no farther out than `beyond_m`."""
        outside_m = np.maximum(self.south_west - points[:, :2], points[:, :2] - self.north_east).max(axis=1)
        return outside_m <= np.asarray(beyond_m)

    def clipped(self, shapes: list[str]) -> str:
        """Shapes cut off at its edges, in a frame."""
        (x, y), (width, height) = self.corner_px.round(1), self.size_px.round(1)
        box = f'x="{x}" y="{y}" width="{width}" height="{height}"'
        return f'<svg {box} viewBox="{x} {y} {width} {height}">{"".join(shapes)}</svg><rect class="frame" {box}/>'

    def squares(self, kind: str, indices: NDArray[np.int64], side_m: float) -> str:
        """Squares of a grid, given by sorted north and east indices. Neighbours in a row become one rectangle."""
        indices = indices[self.holds((indices + 0.5) * side_m)]
        starts = np.flatnonzero((np.diff(indices, axis=0, prepend=indices[:1]) != (0, 1)).any(axis=1))
        runs = zip(indices[starts].tolist(), np.diff(starts, append=len(indices)).tolist(), strict=True)
        outline = "".join(f"M{east} {north}h{length}v1h-{length}z" for (north, east), length in runs)
        (x, y), side_px = self.pixels([(0.0, 0.0)])[0], side_m * self.scale
        return f'<path class="{kind}" transform="matrix({side_px:.9g} 0 0 {-side_px:.9g} {x} {y})" d="{outline}"/>'


class Picture:
    """A column of text and views, which grows downward."""

    def __init__(self) -> None:
        self.height_px: float = MARGIN_PX
        self.shapes: list[str] = []

    def write(self, words: str, kind: str = "key") -> None:
        """Add text, broken into lines that fit."""
        letters = int((WIDTH_PX - 2 * MARGIN_PX) / LETTER_PX)
        self.height_px += FONT_PX / 2 * bool(words and self.shapes)
        for row in textwrap.wrap(words, letters):
            self.height_px += 1.4 * FONT_PX
            self.shapes.append(text(kind, MARGIN_PX, self.height_px - 0.4 * FONT_PX, row))

    @contextmanager
    def view(
        self, south_west: NDArray[np.float64], north_east: NDArray[np.float64], scale: float, padding_px: float = 8.0
    ) -> Iterator[View]:
        """Make room for a view, to be drawn inside, with padding above and below it, and then a ruler."""
        view = View(south_west, north_east, scale, self.height_px + padding_px)
        yield view
        ruler_m = _round_length(WIDTH_PX / 4 / scale)
        y, end = view.top_px + view.size_px[1] + padding_px + FONT_PX, MARGIN_PX + ruler_m * scale
        self.shapes.append(line("ruler", np.array([(MARGIN_PX, y), (end, y)]).round(1)))
        self.shapes.append(text("key", end + FONT_PX / 2, y + FONT_PX / 3, f"{ruler_m:g} m"))
        self.height_px = y + FONT_PX

    def svg(self, style: str) -> str:
        """The file. On a narrow screen it fills the width."""
        height = math.ceil(self.height_px + MARGIN_PX)
        narrow = f"(max-width:{WIDTH_PX}px),(max-device-width:{WIDTH_PX}px)"
        fitted = f"@media {narrow}{{svg:root{{width:100vw;height:{100 * height / WIDTH_PX:.2f}vw}}}}"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH_PX}" height="{height}" '
            f'viewBox="0 0 {WIDTH_PX} {height}"><style>{_STYLE}{style}{fitted}</style>\n'
            '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(self.shapes) + "\n</svg>\n"
        )


def text(kind: str, x: float, y: float, words: str) -> str:
    """Words that stay words, whatever characters they have."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in words)
    return f'<text class="{kind}" x="{x:.1f}" y="{y:.1f}">{escape(printable)}</text>'


def circle(kind: str, x: float, y: float, radius: float, attributes: str = "") -> str:
    """A circle, in pixels."""
    return f'<circle class="{kind}" {attributes} cx="{x}" cy="{y}" r="{radius:.1f}"/>'


def line(kind: str, points: NDArray[np.float64], attributes: str = "", element: str = "polyline") -> str:
    """A line or a polygon through [M, 2] pixels."""
    return f'<{element} class="{kind}" {attributes} points="{" ".join(f"{x},{y}" for x, y in points.tolist())}"/>'


def _round_length(about_m: float) -> float:
    decade = 10.0 ** math.floor(math.log10(about_m))
    return max(step * decade for step in (1, 2, 5) if step * decade <= about_m * 1.001)
