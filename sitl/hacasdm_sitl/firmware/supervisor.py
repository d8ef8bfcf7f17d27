"""The first process of a sandbox. It runs as a script, on the standard library alone, so that it starts at once.

It makes the sockets that the firmware will talk to, hands them out, and starts the firmware. It ends when the firmware
does, or when the harness does, however that ends. The kernel then ends every other process of the sandbox.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def supervise(channel_fd: int, ports: list[tuple[int, int]], mounts: list[tuple[str, str]], command: list[str]) -> int:
    """Return the firmware's exit status, or 128 plus the signal that ended it. `ports` are socket types and numbers."""
    channel = socket.socket(fileno=channel_fd)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    for source, target in mounts:
        subprocess.run(["mount", "--no-mtab", "--rbind", source, target], check=True)
    sockets = [socket.socket(type=kind) for kind, _ in ports]
    for opened, (kind, port) in zip(sockets, ports, strict=True):
        opened.bind(("127.0.0.1", port))
        if kind == socket.SOCK_STREAM:
            opened.listen()
    socket.send_fds(channel, [b"!"], [opened.fileno() for opened in sockets])

    def end_with_the_harness() -> None:
        channel.recv(1)
        os._exit(0)

    threading.Thread(target=end_with_the_harness, daemon=True).start()
    status = subprocess.call(command)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(supervise(*json.loads(sys.argv[1])))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
