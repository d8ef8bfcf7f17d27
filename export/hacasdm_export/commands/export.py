"""`hacasdm export`."""

from pathlib import Path

from hacasdm_runtime.errors import InputError


def export(run: Path, /, *, out: Path, model_version: int = 1, json: bool = False) -> None:
    """Turn a training run into a bundle, checking torch, ONNX Runtime and numba against each other.

    Args:
        run: The folder that `hacasdm train` wrote.
        out: The bundle to write.
        model_version: The bundle's version. A fleet takes an update only if this has risen.
        json: Print one JSON object.
    """
    from hacasdm_export.export import export_bundle
    from hacasdm_runtime.console import print_json
    from hacasdm_runtime.model.bundle import save_bundle
    from hacasdm_trainer import checkpoint

    if model_version < 0:
        raise InputError(f"--model-version must not be negative, and is {model_version}")
    if out.is_dir() or out.resolve() == (run / checkpoint.FILE_NAME).resolve():
        raise InputError(f"--out {out} must name the bundle's own file, such as model.zip")
    bundle, difference = export_bundle(checkpoint.load(run), model_version)
    save_bundle(bundle, out)
    if json:
        print_json({"bundle": str(out), "sha256": bundle.digest, "largest_difference": difference})
    else:
        print(f"Wrote {out}. torch, ONNX Runtime and numba agree to {difference:.1e}.")
