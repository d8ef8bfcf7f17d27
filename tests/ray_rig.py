"""Ray clusters that can reach nothing: each lives in a network namespace of its own, with only loopback up.

Ray probes cloud metadata addresses as it starts, and listens on an outward address if it finds one.
"""

import fcntl
import json
import os
import runpy
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from hacasdm_runtime.jit import _cache_root

# With process ids of its own too, so that none of Ray's processes outlives the call.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
SET_FLAGS, UP = 0x8914, 1


def can_isolate():
    return bool(shutil.which("unshare")) and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def call_isolated(function, *arguments):
    """Call a top-level function in new namespaces. Its arguments and result travel as JSON."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # short, since the paths of Ray's sockets are limited
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
            "HOME": home,
            "HACASDM_CACHE": str(_cache_root() or ""),
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        call = [function.__code__.co_filename, function.__name__, json.dumps(arguments), f"{home}/result.json"]
        subprocess.run([*UNSHARE, sys.executable, __file__, *call], env=environment, check=True)
        return json.loads(Path(home, "result.json").read_text())


@contextmanager
def cluster_of(*cores):
    """A node for each number of cores, the first of them the head. Only for a function that is called isolated."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert (Path.home() / "ray_bootstrap_config.yaml").exists()
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": cores[0], "include_dashboard": False})
    try:
        for count in cores[1:]:
            cluster.add_node(num_cpus=count)
        yield cluster
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    path, name, arguments, result = sys.argv[1:]
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    Path(result).write_text(json.dumps(runpy.run_path(path)[name](*json.loads(arguments))))
