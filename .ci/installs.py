"""Installs hacasdm as its users do, in fresh environments outside the checkout, and tries each install.

    python .ci/installs.py [base] [aarch64] [sitl] [train] [oldest]

It needs Linux and a package index, and takes minutes, so it is no part of `make test`. `sitl` installs the last
commit, and the others the working tree. Under root, `base` runs its commands as the user nobody, so start it with a
Python that every user may run.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
NOBODY = 65534
LARGEST_BUNDLE_BYTES = 2_000_000
HEAVY = {"matplotlib", "pybullet", "ray", "scipy", "torch"}


def run(*command: object, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    require(done.returncode == status, f"{done.args} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(complaint)


def install(work: Path, *requirements: object) -> Path:
    """The `bin` folder of a new environment."""
    run(sys.executable, "-m", "venv", "--without-pip", work / "venv")
    run(sys.executable, "-m", "pip", "--python", work / "venv/bin/python", "install", "--no-compile", *requirements)
    return work / "venv/bin"


def base(work: Path, wheel: Path) -> str:
    """From the wheel, on a tree that its user cannot write."""
    bundle_bytes = zipfile.ZipFile(wheel).getinfo("hacasdm_runtime/model/default.zip").file_size
    require(bundle_bytes < LARGEST_BUNDLE_BYTES, f"the shipped bundle has {bundle_bytes:,} bytes")
    hacasdm = install(work, wheel) / "hacasdm"
    heavy = HEAVY & {path.name for path in work.glob("venv/lib/*/site-packages/*")}
    require(not heavy, f"the base install holds {heavy}")

    state = work / "state"
    state.mkdir()
    state.chmod(0o777)
    user = {"cwd": work / "venv", "env": {"HOME": str(work / "venv")}}
    user |= {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    cached = user | {"env": user["env"] | {"HACASDM_CACHE": str(state / "cache")}}
    run("chmod", "-R", "a-w", work / "venv")
    try:
        run(hacasdm, "init", state / "site", **user)
        run(hacasdm, "doctor", "--site", state / "site", "--logs", state / "logs", **cached)
        speed = json.loads(run(hacasdm, "bench", "--json", **cached).stdout)
        for command, extra in (("demo", "sitl"), ("train", "train"), ("compare", "train")):
            advice = run(hacasdm, command, "--out", state / command, status=2, **cached).stderr
            require(f"[{extra}]" in advice and advice.count("\n") == 1, f"without its extra, {command} says: {advice}")
        fly_until_ready(hacasdm, state / "site", user)  # with nowhere to keep kernels, logs or models
    finally:
        run("chmod", "-R", "u+w", work / "venv")
    return f"doctor, bench ({speed['decision_us']:.0f} µs) and fly run; the bundle has {bundle_bytes:,} bytes"


def fly_until_ready(hacasdm: Path, site: Path, user: dict[str, Any]) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        autopilot.bind(("127.0.0.1", 0))
        autopilot.settimeout(10)
        link = f"udpout:127.0.0.1:{autopilot.getsockname()[1]}"
        command = [hacasdm, "fly", "--site", site, "--id", "1", "--link", link, "--radio", link]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **user) as agent:
            try:
                require("drone 1: ready\n" in iter(agent.stderr.readline, ""), "fly ended before it was ready")
                require(autopilot.recv(1024), "fly sent nothing")
            finally:
                agent.terminate()
    require(agent.returncode == 0, f"fly ended with {agent.returncode}")


def aarch64(work: Path, wheel: Path) -> str:
    """As docs/deployment.md gathers them."""
    target = ("--python-version", "3.11", "--platform", "manylinux_2_28_aarch64", "--platform", "manylinux2014_aarch64")
    run(sys.executable, "-m", "pip", "download", "--dest", work, "--only-binary", ":all:", *target, wheel)
    sizes = [path.stat().st_size for path in work.glob("*.whl")]
    return f"{len(sizes)} wheels, {sum(sizes) / 1e6:.0f} MB"


def sitl(work: Path, _: Path) -> str:
    """From a git URL."""
    url = CHECKOUT.as_uri().replace("file://", "git+file://localhost")  # older pips want a host
    hacasdm = install(work, f"hacasdm[sitl] @ {url}") / "hacasdm"
    flight = json.loads(run(hacasdm, "demo", "--out", "demo", "--json", cwd=work).stdout)
    require((work / "demo/report.html").is_file(), "the demo wrote no report")
    return f"the demo flies, in {flight['time_s']:.1f} s"


def train(work: Path, wheel: Path) -> str:
    """With no other extra. It takes the checkout's torch, which is a small build where there is one."""
    torch = re.search(r"torch==\S+", (CHECKOUT / "Makefile").read_text())[0]
    tools = install(work, torch, f"{wheel}[train]")
    files = zipfile.ZipFile(wheel).namelist()
    learning = (name for name in files if re.fullmatch(r"hacasdm_(trainer|export)/(?!cloud/).*\.py", name))
    modules = [name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in learning]
    run(tools / "python", "-c", f"import {', '.join(modules)}", cwd=work)
    run(tools / "hacasdm", "train", "--out", "run", "--steps", "2000", cwd=work)
    run(tools / "hacasdm", "export", "run", "--out", "model.zip", cwd=work)
    return f"train and export run, and the {len(modules)} modules behind them, tune and compare load"


def oldest(work: Path, wheel: Path) -> str:
    """Each dependency at its floor, and the extras that the runtime's tests use."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    allowed = {*project["dependencies"], *extras["edge"], *extras["sitl"]}
    floors = sorted(requirement.partition(",")[0].replace(">=", "==") for requirement in allowed)
    tools = install(work, wheel, *floors, "hypothesis", "playwright", "pymap3d", "pytest")
    tests = run(tools / "pytest", "-q", "-p", "no:cacheprovider", CHECKOUT / "tests/runtime", cwd=work)
    return f"{tests.stdout.splitlines()[-1]}, with {', '.join(floors)}"


CHECKS: dict[str, Callable[[Path, Path], str]] = {f.__name__: f for f in (base, aarch64, sitl, train, oldest)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", help="all of them unless given")
    names = parser.parse_args().checks or list(CHECKS)
    if unknown := set(names) - CHECKS.keys():
        parser.error(f"there is no check {min(unknown)!r}")
    with tempfile.TemporaryDirectory(prefix="hacasdm-") as temporary:
        folder = Path(temporary)
        folder.chmod(0o755)
        os.environ["HACASDM_CACHE"] = str(folder / "cache")
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
        (wheel,) = folder.glob("*.whl")
        for name in names:
            (folder / name).mkdir()
            print(f"{name}: {CHECKS[name](folder / name, wheel)}", flush=True)
            shutil.rmtree(folder / name)


if __name__ == "__main__":
    main()
