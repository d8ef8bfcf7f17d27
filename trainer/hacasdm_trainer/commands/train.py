"""`hacasdm train`."""

import shlex
from pathlib import Path

from hacasdm_runtime.errors import InputError
from hacasdm_trainer.settings import Method, Part


def train(
    *,
    out: Path,
    method: Method | None = None,
    steps: int | None = None,
    seed: int | None = None,
    fleet: Path | None = None,
    without: tuple[Part, ...] = (),
    drones_at_once: int | None = None,
    resume: bool = False,
    device: str = "cpu",
    threads: int | None = None,
    json: bool = False,
) -> None:
    """Train a HACASDM model: imitation of the teacher, then policy gradients.

    Args:
        out: The run's folder, for its checkpoint and TensorBoard curves.
        method: HACASDM unless given, or one of the baselines that it is compared with.
        steps: Swarm steps to simulate, demonstrations included (5 million unless given).
        seed: 0 unless given.
        fleet: A fleet file, in place of the built-in fleet.
        without: Parts of the method to switch off.
        drones_at_once: How many drones are simulated together (1,000 unless given). A GPU wants about 10,000.
        resume: Carry on the run in --out from its checkpoint, with the settings that it began with.
        device: Where the networks learn: cpu or cuda.
        threads: How many cores to use; all unless given.
        json: Print one JSON object.
    """
    import msgspec

    from hacasdm_runtime.config.fleet import paper_fleet
    from hacasdm_runtime.config.fleet_file import load_fleet
    from hacasdm_runtime.console import print_json
    from hacasdm_trainer import checkpoint, training
    from hacasdm_trainer.settings import Settings

    if threads is not None and not 1 <= threads <= 256:
        raise InputError(f"--threads must be 1 to 256, not {threads}")
    asked = {"method": method, "steps": steps, "seed": seed, "drones_at_once": drones_at_once}
    asked |= {"without": tuple(sorted(set(without))) or None, "fleet": load_fleet(fleet) if fleet else None}  # type: ignore[dict-item]
    given = {name: value for name, value in asked.items() if value is not None}
    if resume:
        start = checkpoint.load(out)
        if changed := [name for name, value in given.items() if getattr(start.progress.settings, name) != value]:
            raise InputError(f"{out} began with another --{changed[0].replace('_', '-')}: leave it out to resume")
    else:
        settings = msgspec.structs.replace(Settings(paper_fleet()), **given)
        words = ["hacasdm", "train", "--out", "RUN", "--steps", str(settings.steps), "--seed", str(settings.seed)]
        words += ["--drones-at-once", str(settings.drones_at_once), "--device", device]
        words += ["--method", method] if method else []
        words += (["--fleet", fleet.name] if fleet else []) + (["--without", *without] if without else [])
        start = training.start_run(out, settings, shlex.join(words))
    progress = training.train(out, start, device, threads)
    if json:
        print_json({"run": str(out), "steps": progress.settings.steps, "cpu_s": progress.cpu_s})
    else:
        print(f"Trained. Next: hacasdm export {shlex.quote(str(out))} --out model.zip")
