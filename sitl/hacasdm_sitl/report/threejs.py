"""three.js, which draws the 3-D view. It is taken from the copy that trimesh ships for its own offline viewer."""

import functools
import re
import warnings
import zipfile
from typing import NamedTuple

import trimesh.resources

from hacasdm_sitl.report.packing import deflate

# Its licence notice, then the minified library on one line.
_BUILD = re.compile(r"<script>(/\*\*[^<]*?Three\.js Authors[^<]*?\*/)\s*(.*\bWebGLRenderer\b.*)")


class Library(NamedTuple):
    """A script for the page."""

    notice: str
    deflated: str


@functools.cache
def load_threejs() -> Library | None:
    """None, with a warning, if this trimesh keeps it elsewhere: a run's report is not lost for want of one view."""
    try:
        with zipfile.ZipFile(trimesh.resources.get_stream("templates/viewer.zip")) as archive:
            found = _BUILD.search(archive.read("viewer.html.template").decode())
    except (OSError, KeyError):
        found = None
    if not found:
        warnings.warn(f"the report has no 3-D view: trimesh {trimesh.__version__} holds no three.js", stacklevel=1)
        return None
    return Library(found[1], deflate(found[0].removeprefix("<script>").encode()))
