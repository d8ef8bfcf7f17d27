"""A run's TensorBoard curves. TensorBoard's own writer works on a thread, which a full disk ends with a traceback."""

import io
import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from hacasdm_runtime.files import naming


class Curves:
    """A new event file in `run`. It hides what earlier ones hold from `first_step` on, which a resumed run repeats."""

    def __init__(self, run: Path, first_step: int) -> None:
        self._path = run / f"events.out.tfevents.{time.time():017.6f}.{os.getpid()}"
        self._append(Event(file_version="brain.Event:2"))
        self._append(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))

    def add(self, step: int, figures: dict[str, float]) -> None:
        """Add a point to each named curve."""
        values = [Summary.Value(tag=name, simple_value=value) for name, value in figures.items()]
        self._append(Event(step=step, summary=Summary(value=values)))

    def _append(self, event: Event) -> None:
        event.wall_time, record = time.time(), io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        with naming(self._path), self._path.open("ab") as file:
            file.write(record.getvalue())
