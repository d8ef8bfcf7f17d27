"""The flight logs on the edge's disk. They are only ever added to."""

import errno
import os
import re
import shutil
import threading
from collections import defaultdict
from pathlib import Path

from hacasdm_runtime.files import MIB
from hacasdm_runtime.updates.logs import LOG_NAME

MOST_LOGS = 100_000
SPARE_BYTES = 200 * MIB
"""Left free on the disk, so that logs cannot stop a rollback."""


class Logbook:
    """Safe across threads. When it is full it refuses, and the drones keep their logs."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.folder, self.limit_bytes = folder, limit_bytes
        folder.mkdir(parents=True, exist_ok=True)
        self._locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        self.sizes = self.count()

    def count(self) -> dict[str, int]:
        """Look at the disk again, from which the user may have moved logs. Returns each one's size, by name."""
        with os.scandir(self.folder) as entries:
            self.sizes = {entry.name: entry.stat().st_size for entry in entries if re.fullmatch(LOG_NAME, entry.name)}
        self._used_bytes = sum(self.sizes.values())
        return self.sizes

    def append(self, drone_id: int, name: str, offset: int, piece: bytes) -> int:
        """Add what is new in a piece that begins at `offset`. Returns how much of the log is now safely on disk."""
        path = self.folder / name
        with self._locks[drone_id]:
            size = path.stat().st_size if path.exists() else 0
            new = piece[size - offset :] if offset <= size else b""
            if new and not self._has_room(len(new)):
                raise OSError(errno.ENOSPC, "the edge has no room for logs; move some away, or raise --log-limit-mib")
            if new or size:
                with path.open("ab") as file:
                    size += file.write(new)
                    file.flush()
                    os.fsync(file.fileno())
                self._used_bytes += len(new)
                self.sizes[name] = size
            return size

    def _has_room(self, size: int) -> bool:
        def within_limits() -> bool:
            return self._used_bytes + size <= self.limit_bytes and len(self.sizes) < MOST_LOGS

        if not within_limits():
            self.count()
        return within_limits() and shutil.disk_usage(self.folder).free - size >= SPARE_BYTES
