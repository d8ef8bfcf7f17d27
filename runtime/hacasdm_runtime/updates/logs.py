"""Moving flight logs: from a drone to the edge, and from the edge to whoever trains on them.

A log only ever grows, so either way the receiver says how much it has, and the sender goes on from there.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import msgspec

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.console import progress_bar
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import naming, sole_writer, write_atomic
from hacasdm_runtime.updates.client import PIECE_BYTES, EdgeClient
from hacasdm_runtime.updates.stored import Stored, read_json, read_stored

LOG_NAME = r"drone[0-9]{1,3}-[0-9]{1,9}-[0-9a-f]{8}\.tlog"
"""On the edge: the drone's own name for the file, and a hash of its start, since a new disk numbers from 1 again."""

_START_BYTES = 256
_MOST_LISTED_BYTES = 16 << 20

_Listing = dict[Annotated[str, msgspec.Meta(pattern=rf"\A{LOG_NAME}\Z")], int]


class _Uploaded(Stored, frozen=True):
    sizes: dict[str, int]  # what the edge has confirmed, by its name for the log


class Uploader:
    """Sends a drone's logs to the edge, oldest first, and the one being written as far as it goes. It deletes none."""

    def __init__(self, folder: Path, drone_id: int, client: EdgeClient) -> None:
        self._folder, self._client = folder, client
        self._pattern = re.compile(rf"drone{drone_id}-(\d{{1,9}})\.tlog")
        self._record = folder / f"drone{drone_id}-uploaded.json"
        try:
            self._recorded = read_stored(self._record.read_bytes(), _Uploaded, self._record).sizes
        except (OSError, InputError):  # then the edge is asked again
            self._recorded = {}
        self._sizes = dict(self._recorded)

    def upload(self, may_go_on: Callable[[], bool] = lambda: True) -> None:
        """Send what the edge lacks, for as long as `may_go_on()`."""
        found = ((self._pattern.fullmatch(path.name), path) for path in self._folder.glob("*.tlog"))
        paths = [path for _, path in sorted((int(name[1]), path) for name, path in found if name)]
        finished = {}
        for path in paths:
            with suppress(FileNotFoundError):
                name = self._upload(path, path == paths[-1], may_go_on)
                if name in self._sizes and path != paths[-1]:
                    finished[name] = self._sizes[name]
        if finished != self._recorded:
            self._recorded = finished
            with suppress(OSError):
                write_atomic(self._record, msgspec.json.encode(_Uploaded(finished)))

    def _upload(self, path: Path, growing: bool, may_go_on: Callable[[], bool]) -> str:
        size = path.stat().st_size
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
            name = f"{path.stem}-{hashlib.sha256(start).hexdigest()[:8]}.tlog"
            if growing and len(start) < _START_BYTES:
                return name
            while (offset := self._sizes.get(name, 0)) < size and may_go_on():
                file.seek(offset)
                piece = file.read(PIECE_BYTES if name in self._sizes else _START_BYTES)
                reply = self._client.request("PUT", f"/v1/logs/{name}?offset={offset}", 32, piece)
                self._sizes[name] = max(0, read_json(reply, int, "the edge's reply"))
                if self._sizes[name] == offset:
                    break
        return name


def fetch_logs(site: Site, folder: Path) -> list[Path]:
    """Bring `folder` up to date with the logs on the site's edge, and return their paths.

    After a stop or on a full disk, each file is the start of its log, and the next call goes on from there.
    """
    with sole_writer(folder), closing(EdgeClient(site, "viewer")) as client:
        sizes = read_json(client.request("GET", "/v1/logs", _MOST_LISTED_BYTES), _Listing, "the edge's list of logs")
        held = {path.name: path.stat().st_size for path in folder.glob("*.tlog")}
        with progress_bar("Fetching", sum(max(size - held.get(name, 0), 0) for name, size in sizes.items())) as advance:
            for name, size in sizes.items():
                with naming(folder / name), (folder / name).open("ab") as file:
                    while (have := file.tell()) < size:
                        advance(file.write(client.piece(f"/v1/logs/{name}", have, min(size - have, 16 * PIECE_BYTES))))
    return [folder / name for name in sorted(sizes)]
