"""One firmware process in Linux namespaces of its own.

Both autopilots' simulators listen on every address, on fixed ports. Here each has a network with nothing but loopback,
so no one else can reach it, it can reach no one, and any number can run at once.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.packets import printable

_UNSHARE = ("unshare", "--map-root-user", "--net", "--mount", "--pid", "--kill-child")
_NEEDS = "firmware runs in a private network, which needs Linux, `unshare` and unprivileged user namespaces"
_ENDING_S = 5.0
_LAST_LINES, _TAIL_BYTES = 3, 2000


class Sandbox:
    """Runs `command` in `folder`. `sockets` are bound to its `ports`, which are socket types and numbers."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        folder: Path,
        ports: Sequence[tuple[int, int]],
        environment: dict[str, str],
        mounts: Sequence[tuple[str, str]] = (),
    ) -> None:
        if not shutil.which(_UNSHARE[0]):
            raise InputError(f"{name}: {_NEEDS}")
        self._name, self._output = name, folder / "output.txt"
        self._channel, theirs = socket.socketpair()
        orders = json.dumps([theirs.fileno(), ports, mounts, command])
        with theirs, self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [*_UNSHARE, sys.executable, "-I", "-S", Path(__file__).with_name("supervisor.py"), orders],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=folder,
                env={"PATH": os.environ.get("PATH", os.defpath)} | environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the harness, which then ends it
            )
        self.sockets = [socket.socket(fileno=fd) for fd in socket.recv_fds(self._channel, 1, len(ports))[1]]
        if not self.sockets:
            self.close()
            self.fail(_NEEDS)

    def check(self) -> None:
        """Raise `InputError` if the firmware has ended."""
        if (status := self._process.poll()) is not None:
            cause = signal.strsignal(status - 128) if 128 < status < 128 + signal.NSIG else f"exit status {status}"
            self.fail(f"it ended ({cause})")

    def await_end(self) -> NoReturn:
        """The firmware has hung up: raise `InputError` with how it ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_ENDING_S)
        self.check()
        self.fail("it closed its link to the simulator")

    def fail(self, cause: str) -> NoReturn:
        """Raise `InputError`, with the last that the firmware printed."""
        lines = [printable(line).strip() for line in self._output.read_bytes()[-_TAIL_BYTES:].splitlines()]
        last = " | ".join([line for line in lines if line][-_LAST_LINES:])
        raise InputError(f"{self._name}: {cause}" + (f". Its last output: {last}" if last else ""))

    def close(self) -> None:
        """End the firmware, and all that it started."""
        for opened in (self._channel, *self.sockets):
            opened.close()
        self._process.wait()
