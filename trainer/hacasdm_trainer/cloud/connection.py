"""Joining a Ray cluster that is already running. Nothing here starts one."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import TypeVar
from urllib.parse import urlsplit

from hacasdm_runtime.errors import InputError

PATIENCE_S = 10.0
"""For the head to answer."""

Result = TypeVar("Result")


class Head:
    """A cluster's head, at `HOST:PORT`. Ray's other spellings can start a cluster, and are refused."""

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(f"//{address}")
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not (host and port and parts.netloc == address):
            raise InputError(f"--ray takes the HOST:PORT that `ray start --head` printed, not {address!r}")
        self.address, self._socket = address, (host, port)

    def error(self, cause: str) -> InputError:
        return InputError(f"--ray {self.address}: {cause}. Any checkpoint is kept, and --resume carries on from it")

    def check(self) -> None:
        """Raise if nothing listens there. Ray itself would keep trying for minutes."""
        try:
            socket.create_connection(self._socket, PATIENCE_S).close()
        except (OSError, UnicodeError) as error:
            raise self.error(f"the cluster does not answer ({error})") from None

    @contextmanager
    def joined(self) -> Iterator[None]:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        self.check()
        try:
            _within(2 * PATIENCE_S, lambda: ray.init(self.address, logging_level=logging.ERROR, log_to_driver=False))
        except TimeoutError:
            raise self.error("no Ray head answers there, or this computer is not one of its nodes") from None
        except (RuntimeError, OSError, ValueError, ray.exceptions.RayError) as error:
            raise self.error(" ".join(str(error).split()).rstrip(".")) from None
        try:
            yield
        finally:
            ray.shutdown()


def _within(seconds: float, call: Callable[[], Result]) -> Result:
    """The result of a call that has no time limit of its own. If it is late, it is left behind on a daemon thread."""
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result.result(seconds)
