"""`hacasdm export`."""

import warnings
from pathlib import Path

from hacasdm_runtime.errors import InputError


def export(run: Path, /, *, out: Path, model_version: int = 1, key: Path | None = None, json: bool = False) -> None:
    """Turn a training run into a bundle, checking torch, ONNX Runtime and numba against each other.

    Args:
        run: The folder that `hacasdm train` wrote.
        out: The bundle to write.
        model_version: The bundle's version. A fleet takes an update only if this has risen.
        key: Sign the bundle with this release key: `release.key`, or the folder that holds it.
        json: Print one JSON object.
    """
    from hacasdm_export.export import export_bundle
    from hacasdm_runtime.config.keys import load_private_key
    from hacasdm_runtime.console import print_json
    from hacasdm_runtime.model.bundle import save_bundle
    from hacasdm_runtime.updates.signing import sign_bundle
    from hacasdm_trainer import checkpoint

    if model_version < 0:
        raise InputError(f"--model-version must not be negative, and is {model_version}")
    if out.is_dir() or out.resolve() == (run / checkpoint.FILE_NAME).resolve():
        raise InputError(f"--out {out} must name the bundle's own file, such as model.zip")
    release_key = load_private_key(key, "release") if key else None
    trained = checkpoint.load(run)
    if not trained.progress.finished:
        warnings.warn(f"{run} stopped short of its --steps: `hacasdm train --resume` would finish it", stacklevel=1)
    bundle, difference = export_bundle(trained, model_version)
    save_bundle(sign_bundle(bundle, release_key) if release_key else bundle, out)
    if json:
        print_json({"bundle": str(out), "sha256": bundle.digest, "largest_difference": difference})
    else:
        print(f"Wrote {out}. torch, ONNX Runtime and numba agree to {difference:.1e}.")
