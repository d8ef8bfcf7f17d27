import subprocess
import sys

import pytest
from rig import constant_bundle

from hacasdm_runtime.model.bundle import save_bundle


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """A bundle that only keeps formation, so that a test of the harness does not depend on a training run."""
    path = tmp_path_factory.mktemp("bundle") / "plain.zip"
    save_bundle(constant_bundle(), path)
    return path


@pytest.fixture
def start_vehicle():
    """Starts `hacasdm vehicle` with the given flags, and returns once it runs."""
    processes = []

    def start(*flags):
        command = [sys.executable, "-m", "hacasdm_runtime", "vehicle", *map(str, flags)]
        processes.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        assert any("is running" in line for line in process.stderr)

    yield start
    for process in processes:
        process.terminate()
    assert [process.wait() for process in processes] == [0] * len(processes)
