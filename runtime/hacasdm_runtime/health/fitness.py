"""Whether this computer is fit to fly. Nothing here opens a link, so it is safe beside a running agent."""

import os
import platform
import shutil
import stat
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

import numpy as np

from hacasdm_runtime.config.keys import PRIVATE_KEY_FILES, SECRET_FILE
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.health.speed import kernel_figure_mib, time_decisions
from hacasdm_runtime.model.bundle import Bundle, load_bundle
from hacasdm_runtime.model.program import run_program

Status = Literal["ok", "warning", "failed"]

DECISION_BUDGET_US = TICK_S * 1e6 / 10  # the rest of a tick is for the links, the log and other programs
LEAST_MEMORY_MIB = 100
LEAST_DISK_MIB = 200
HOTTEST_C = 80  # a Raspberry Pi throttles from here


@dataclass(frozen=True)
class Finding:
    """The result of one check. Unless it is "ok", the detail says what to do."""

    check: str
    status: Status
    detail: str


def examine_computer(
    bundle_path: Path | None = None,
    site_dir: Path | None = None,
    link: str | None = None,
    logs: Path = Path("logs"),
    backend: str = "numba",
) -> list[Finding]:
    """Check the software, the bundle and how fast it decides, the site, a serial link, memory, disk and heat."""
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("hacasdm", "numba", "onnxruntime"))
    findings = [Finding("software", "ok", f"{versions}, Python {platform.python_version()} on {platform.machine()}")]
    bundle = None
    try:
        bundle = load_bundle(bundle_path)
        findings += _model(bundle, backend)
    except InputError as error:
        findings.append(Finding("bundle", "failed", str(error)))
    if site_dir:
        findings += _site(site_dir, bundle)
    if link:
        findings += _serial_device(link)
    return [*findings, _cache(), _disk(logs), *check_hardware()]


def check_hardware(root: Path = Path("/")) -> Iterator[Finding]:
    """Memory and temperature, where Linux reports them under `root`."""
    free = kernel_figure_mib(root / "proc/meminfo", "MemAvailable")
    if free is not None:
        advice = "Stop other programs"
        yield _judge("memory", free >= LEAST_MEMORY_MIB, f"{free:.0f} MiB free with the model loaded", advice, "failed")
    processor = root / "sys/class/thermal/thermal_zone0/temp"
    try:
        celsius = int(processor.read_text()) / 1000
    except OSError:
        return
    yield _judge("temperature", celsius < HOTTEST_C, f"{celsius:.0f} °C", "The processor will slow down: cool it")


def _judge(check: str, good: bool, detail: str, advice: str, otherwise: Status = "warning") -> Finding:
    return Finding(check, "ok", detail) if good else Finding(check, otherwise, f"{detail}. {advice}")


def _model(bundle: Bundle, backend: str) -> list[Finding]:
    for name in bundle.policies:
        bundle.policy(name, backend)
    identity = f"version {bundle.manifest.model_version} ({bundle.digest[:12]}) for {', '.join(bundle.policies)}"
    slow_us = float(np.percentile(time_decisions(bundle, backend, rounds=1).whole_us, 99))
    speed = f"99% of decisions take under {slow_us:.0f} µs, and {DECISION_BUDGET_US:.0f} are allowed"
    return [
        Finding("bundle", "ok", f"{identity} reproduces its test vectors on {backend}"),
        _judge(
            "speed", slow_us <= DECISION_BUDGET_US, speed, "Stop other programs, or use a faster computer", "failed"
        ),
    ]


def _site(folder: Path, bundle: Bundle | None) -> Iterator[Finding]:
    try:
        site = load_site(folder)
        with warnings.catch_warnings(record=True) as differences:
            warnings.simplefilter("always")
            if bundle:
                bundle.check_fleet(site.fleet)
    except InputError as error:
        yield Finding("site", "failed", str(error))
        return
    yield Finding("site", "ok", f"{site.digest.hex()}: {len(site.fleet.drones)} drones, {site.route.length_m:.0f} m")
    for warning in (*site.warnings, *(str(difference.message) for difference in differences)):
        yield Finding("site", "warning", warning)
    folder = folder if folder.is_dir() else folder.parent
    if (folder / SECRET_FILE).stat().st_mode & stat.S_IROTH:
        yield Finding("keys", "warning", f"every user can read {folder / SECRET_FILE}. Run chmod o-r on it")
    for key in (key for name in PRIVATE_KEY_FILES for key in folder.rglob(name)):
        yield Finding("keys", "failed", f"{key} is a private key, and must not be on a drone. Remove it")


def _serial_device(link: str) -> Iterator[Finding]:
    device = Path(link)
    if not link.startswith(("/", ".")):
        yield Finding(
            "link", "warning", f"{link} is no serial device, and was not tried. Run `hacasdm swarm preflight`"
        )
    elif not device.is_char_device():
        yield Finding("link", "failed", f"{link} is not a serial device. Check the cable, and /dev/serial/by-id")
    else:
        advice = "This user may not open it: join its group, usually dialout"
        yield _judge("link", os.access(device, os.R_OK | os.W_OK), f"{link} is there", advice, "failed")


def _cache() -> Finding:
    folder = run_program.stats.cache_path  # type: ignore[attr-defined]
    detail = f"compiled kernels are kept in {Path(folder).parents[1]}" if folder else "kernels compile at every start"
    return _judge("cache", bool(folder), detail, "Set HACASDM_CACHE to a writable folder")


def _disk(logs: Path) -> Finding:
    logs = logs.absolute()
    folder = next(folder for folder in (logs, *logs.parents) if os.path.exists(folder))  # noqa: PTH110 (never raises)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        return Finding("disk", "warning", f"{logs} cannot be written. Give flight logs another folder")
    free = shutil.disk_usage(folder).free / 2**20
    return _judge("disk", free >= LEAST_DISK_MIB, f"{free:.0f} MiB free in {logs}", "Flight logs need more room")
