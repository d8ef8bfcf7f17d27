import os
import subprocess
import sys

KERNEL = """
import resource
from hacasdm_runtime.jit import kernel

@kernel
def twice(x):
    return 2 * x

resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # no file can grow, as on a full disk
print(twice(21))
"""


def test_on_a_full_disk_a_cold_kernel_is_compiled_in_memory(tmp_path):
    (tmp_path / "cold.py").write_text(KERNEL)
    environment = os.environ | {"HACASDM_CACHE": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, "-Bc", "import cold"], cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"42\n"), done.stderr
    assert not list(tmp_path.rglob("*.nb[ci]"))
