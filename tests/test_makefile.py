"""What `make demo` does where PyBullet has no wheel. Its pip is a stand-in, so nothing is fetched."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("wheel", "compiler", "flies", "words"),
    [
        (True, "false", True, "hacasdm demo"),
        (False, "true", True, "must be compiled, which takes minutes"),
        (False, "no-such-compiler", False, f"apt install build-essential python3.{sys.version_info.minor}-dev"),
    ],
)
def test_the_demo_flies_or_says_what_to_install(tmp_path, wheel, compiler, flies, words):
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    for name, script in {
        "pip": f'case "$*" in *--only-binary*) exit {int(not wheel)};; esac',
        "hacasdm": ">flown",
    }.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    (tmp_path / "pyproject.toml").touch()
    command = ["make", "-f", ROOT / "Makefile", "demo", f"CXX={compiler}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode == 0, (tmp_path / "flown").exists()) == (flies, flies)
    assert words in done.stdout + done.stderr
