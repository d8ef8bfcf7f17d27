"""Flight logs on the aircraft: bounded in size, and never in the way of the flight."""

import logging
import queue
import re
import threading
import time
from pathlib import Path

_FLUSH_S = 1.0
_FILES_IN_LIMIT = 4  # a file takes at most this fraction of the limit, so that there is always an older one to delete
_MOST_QUEUED = 60

log = logging.getLogger(__name__)


class LogFolder:
    """Writes `drone<id>-<number>.tlog`, deleting this drone's oldest to stay within `limit_bytes`.

    Files are numbered, since the date may be wrong. A thread does the writing, so a slow or full disk costs records
    and never a tick.
    """

    def __init__(self, folder: Path, drone_id: int, limit_bytes: int) -> None:
        self._folder, self._prefix, self._limit_bytes = folder, f"drone{drone_id}-", limit_bytes
        self._gathered = bytearray()
        self._flushed_s = time.monotonic()
        self._queue: queue.Queue[bytes | None] = queue.Queue(_MOST_QUEUED)
        folder.mkdir(parents=True, exist_ok=True)
        self.path = self._next_file()
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    def write(self, records: bytes, /) -> None:
        """Add whole records."""
        self._gathered += records
        if time.monotonic() - self._flushed_s > _FLUSH_S or len(self._gathered) > self._limit_bytes // 64:
            self._flush()

    def close(self) -> None:
        """Write what is left."""
        self._flush()
        self._queue.put(None)
        self._thread.join()

    def _flush(self) -> None:
        if not self._queue.full():
            self._queue.put(bytes(self._gathered))
        self._gathered.clear()
        self._flushed_s = time.monotonic()

    def _write_all(self) -> None:
        size, failing = 0, False
        while (records := self._queue.get()) is not None:
            try:
                if size and size + len(records) > self._limit_bytes // _FILES_IN_LIMIT:
                    self.path, size = self._next_file(), 0
                with self.path.open("ab") as file:
                    size += file.write(records)
                failing = False
            except OSError as error:
                if not failing:
                    log.warning("%s: %s; the log has a gap", self.path, error.strerror)
                failing = True

    def _next_file(self) -> Path:
        pattern = re.compile(rf"{self._prefix}(\d+)\.tlog")
        older = {int(found[1]): path for path in self._folder.iterdir() if (found := pattern.fullmatch(path.name))}
        room = self._limit_bytes - self._limit_bytes // _FILES_IN_LIMIT
        for _, path in sorted(older.items(), reverse=True):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
        path = self._folder / f"{self._prefix}{max(older, default=0) + 1:05}.tlog"
        path.touch(exist_ok=False)
        return path
