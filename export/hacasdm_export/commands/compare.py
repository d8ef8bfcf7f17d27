"""`hacasdm compare`."""

from pathlib import Path

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer


def compare(
    *,
    out: Path,
    quick: bool = False,
    steps: int | None = None,
    seeds: int | None = None,
    episodes: int | None = None,
    device: str = "cpu",
    threads: int | None = None,
    json: bool = False,
) -> None:
    """Run the paper's experiments: train and fly HACASDM and every baseline on the same terms.

    It takes about an hour of one core. After a stop, the same command carries on.

    Args:
        out: A folder for the report, CSV, JSON, and each run with its bundle.
        quick: A few minutes' version, too short to draw conclusions from.
        steps: Swarm steps of training for each method (1 million unless given).
        seeds: How many times each method is trained (3 unless given). It may be raised later.
        episodes: How many each seed flies on `forest` (192 unless given). The other trials grow with it.
        device: Where the networks learn: cpu or cuda.
        threads: How many cores training uses; all unless given. CPU times are least with 1.
        json: Print one JSON object.
    """
    import msgspec

    from hacasdm_export.comparison.outputs import write_outputs
    from hacasdm_export.comparison.plan import QUICK, Plan
    from hacasdm_export.comparison.running import run_comparison
    from hacasdm_export.comparison.summary import margins_table, summarise
    from hacasdm_runtime.console import print_json, print_table

    if threads is not None and not 1 <= threads <= 256:
        raise InputError(f"--threads must be 1 to 256, not {threads}")
    given = {name: value for name, value in (("steps", steps), ("episodes", episodes)) if value is not None}
    plan = msgspec.structs.replace(QUICK if quick else Plan(), **given)
    with sole_writer(out):
        results = run_comparison(out, plan, (1 if quick else 3) if seeds is None else seeds, device, threads)
        summary = summarise(results, plan)
        write_outputs(out, results, summary)
    if json:
        print_json(summary)
    else:
        header, *rows = margins_table(summary, shield=True)
        print_table(rows, header)
        print(f"\nThese are HACASDM's margins with the shield on. The rest is in {out / 'report.html'}")
