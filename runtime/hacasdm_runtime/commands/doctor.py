"""`hacasdm doctor`."""

from pathlib import Path
from typing import Literal


def doctor(
    bundle: Path | None = None,
    /,
    site: Path | None = None,
    link: str | None = None,
    logs: Path = Path("logs"),
    backend: Literal["numba", "onnxruntime"] = "numba",
    json: bool = False,
) -> int:
    """Tell whether this computer is fit to fly; exit 1 if it is not.

    Run it as the user that flies: it also compiles the decision's kernels into that user's cache.

    Args:
        bundle: By default the one that ships with hacasdm.
        site: Also check this site folder, its keys, and that the bundle was trained for its fleet.
        link: Also check that this serial device is there and may be opened. It is not opened.
        logs: The folder that flight logs go to.
        backend: What runs the network.
        json: Print one JSON object instead.
    """
    from hacasdm_runtime.console import print_json, print_table
    from hacasdm_runtime.health.fitness import examine_computer

    findings = examine_computer(bundle, site, link, logs, backend)
    fit = all(finding.status != "failed" for finding in findings)
    if json:
        print_json({"fit": fit, "checks": findings})
    else:
        print_table((finding.status, finding.check, finding.detail) for finding in findings)
        print("Fit to fly." if fit else "Not fit to fly.")
    return 0 if fit else 1
