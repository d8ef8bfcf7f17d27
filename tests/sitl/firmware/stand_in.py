"""Run in place of an autopilot's binary: it boots and drives its motors with the recorded bytes of the real one.

Arguments: the recording, how to end (a number of steps after which it crashes, or "never"), and then the binary's own.
"""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

recording, ending = json.loads(Path(sys.argv[1]).read_text()), sys.argv[2]
motors, is_px4 = bytes.fromhex(recording["motors"]), "PX4_SYS_AUTOSTART" in os.environ
seen = {
    "interfaces": [name for _, name in socket.if_nameindex()],
    "arguments": sys.argv[3:],
    "environment": {**os.environ},
}
Path("seen.json").write_text(json.dumps(seen))
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", sys.argv[1], ending])  # as PX4's scripts do
link = socket.socket(type=socket.SOCK_DGRAM)
physics = socket.socket(type=socket.SOCK_STREAM if is_px4 else socket.SOCK_DGRAM)
physics.connect(("127.0.0.1", 4560 + int(sys.argv[sys.argv.index("-i") + 1]) if is_px4 else 9002))

for step in range(1_000_000):
    if str(step) == ending:
        print("the last words", flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)
    if step in (20, 40):
        link.sendto(bytes.fromhex(recording["boot"][step > 20]), ("127.0.0.1", 14540))
    if is_px4:
        physics.recv(4096)
        physics.send(motors)
    else:
        physics.send(motors[:4] + struct.pack("<I", step) + motors[8:])
        json.loads(physics.recv(4096))
