"""`hacasdm bench`."""

from pathlib import Path

_ROWS = {
    "numba_us": ("Network on numba", "{:.2f} µs"),
    "onnxruntime_us": ("Network on ONNX Runtime, IO binding", "{:.2f} µs"),
    "speedup": ("numba is faster by", "{:.1f}×"),
    "largest_difference": ("Their outputs differ by at most", "{:.1e}"),
    "decision_us": ("Whole decision with four peers, median", "{:.1f} µs"),
    "decision_p99_us": ("Its 99th percentile", "{:.1f} µs"),
    "step_us": ("Its median after the map is updated", "{:.1f} µs"),
    "rss_mib": ("Memory (more on a run that compiles)", "{:.0f} MiB"),
}


def bench(bundle: Path | None = None, /, json: bool = False) -> None:
    """Time the network and the whole decision on one core of this computer.

    Args:
        bundle: By default the one that ships with hacasdm.
        json: Print one JSON object instead.
    """
    from hacasdm_runtime.console import print_json, print_table
    from hacasdm_runtime.health.speed import measure_speed
    from hacasdm_runtime.model.bundle import load_bundle

    figures = measure_speed(load_bundle(bundle))
    if json:
        print_json(figures)
    else:
        print_table(
            (label, form.format(figures[key])) for key, (label, form) in _ROWS.items() if figures[key] is not None
        )
