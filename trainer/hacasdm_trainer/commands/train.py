"""`hacasdm train`."""

import shlex
from contextlib import ExitStack
from pathlib import Path

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer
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
    logs: Path | None = None,
    start: Path | None = None,
    resume: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    device: str = "cpu",
    threads: int | None = None,
    json: bool = False,
) -> None:
    """Train a HACASDM model: imitation of the teacher, then policy gradients.

    Args:
        out: The run's folder, for its checkpoint and TensorBoard curves.
        method: HACASDM unless given, or one of the baselines that it is compared with.
        steps: Swarm steps to simulate, demonstrations included (1.5 million unless given).
        seed: 0 unless given.
        fleet: A fleet file, in place of the built-in fleet.
        without: Parts of the method to switch off.
        drones_at_once: How many drones are simulated together (500 unless given). Each takes 0.3 MB.
        logs: A folder of flight logs, which fit the simulator and join the student set. Their fleet is the default.
        start: A bundle to train further, in place of a fresh model. Its fleet, method and tuning are kept.
        resume: Carry on the run in --out from its checkpoint, with the settings that it began with.
        ray: HOST:PORT of a running Ray cluster, to fly the rollouts on. This computer must be one of its nodes.
        workers: The most Ray workers to use, one a core (8 unless given).
        device: Where the networks learn: cpu or cuda.
        threads: How many cores to use; all unless given.
        json: Print one JSON object.
    """
    import msgspec

    from hacasdm_runtime.config.fleet import paper_fleet
    from hacasdm_runtime.config.fleet_file import load_fleet
    from hacasdm_runtime.console import print_json
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_trainer import checkpoint, training
    from hacasdm_trainer.fitting.fit import fit_logs
    from hacasdm_trainer.fitting.student import student_rollouts
    from hacasdm_trainer.settings import Settings

    if threads is not None and not 1 <= threads <= 256:
        raise InputError(f"--threads must be 1 to 256, not {threads}")
    if workers is not None and ray is None:
        raise InputError("--workers counts the workers of a cluster, so it needs --ray")
    logged = []
    asked = {"method": method, "steps": steps, "seed": seed, "drones_at_once": drones_at_once}
    asked |= {"without": tuple(sorted(set(without))) or None, "fleet": load_fleet(fleet) if fleet else None}  # type: ignore[dict-item]
    given = {name: value for name, value in asked.items() if value is not None}
    with ExitStack() as stack:
        stack.enter_context(sole_writer(out))
        if resume:
            if start:
                raise InputError("--start begins a new run, so it cannot go with --resume")
            begun = checkpoint.load(out)
            if changed := [name for name, value in given.items() if getattr(begun.progress.settings, name) != value]:
                raise InputError(f"{out} began with another --{changed[0].replace('_', '-')}: leave it out to resume")
            if logs and begun.progress.settings.field != fit_logs(logs, begun.progress.settings.fleet).field:
                raise InputError(f"{out} began with other --logs: leave it out to resume")
        else:
            trained = checkpoint.from_bundle(load_bundle(start)) if start else None
            earlier = trained.progress.settings if trained else Settings(paper_fleet())
            settings = Settings(earlier.fleet, without=earlier.without, method=earlier.method, field=earlier.field)
            settings = msgspec.structs.replace(settings, **given)
            if logs:
                field, flown, stretches = fit_logs(logs, settings.fleet if fleet else None)
                settings, logged = (
                    msgspec.structs.replace(settings, fleet=flown, field=field),
                    student_rollouts(stretches),
                )
            words = ["hacasdm", "train", "--out", "RUN", "--steps", str(settings.steps), "--seed", str(settings.seed)]
            words += ["--drones-at-once", str(settings.drones_at_once), "--device", device]
            words += (["--method", method] if method else []) + (["--logs", "LOGS"] if logs else [])
            words += (["--fleet", fleet.name] if fleet else []) + (["--without", *without] if without else [])
            words += ["--start", "BUNDLE"] if start else []
            begun = training.start_run(out, settings, shlex.join(words), trained)
        cluster = None
        if ray is not None:
            from hacasdm_trainer.cloud.cluster import join_cluster

            cluster = stack.enter_context(join_cluster(ray, begun.progress.settings, workers))
        progress = training.train(out, begun, device, threads, cluster=cluster, logged=logged)
    if json:
        result = {"run": str(out), "steps": progress.settings.steps, "cpu_s": progress.cpu_s}
        print_json(result | {"field": progress.settings.field, "workers_lost": cluster.lost if cluster else 0})
    else:
        print(f"Trained. Next: hacasdm export {shlex.quote(str(out))} --out model.zip")
