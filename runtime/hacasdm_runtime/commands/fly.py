"""`hacasdm fly`."""

from pathlib import Path
from typing import Annotated, Literal

import tyro


def fly(
    bundle: Path | None = None,
    /,
    *,
    site: Path,
    id: int,
    link: str,
    camera_link: str | None = None,
    baud: int = 921600,
    radio: str | None = None,
    backend: Literal["numba", "onnxruntime"] = "numba",
    shadow: bool = False,
    logs: Path = Path("logs"),
    log_limit_mib: int = 1024,
    models: Path = Path("models"),
    updates: Annotated[bool, tyro.conf.arg(help_behavior_hint="")] = True,
) -> None:
    """Run the onboard agent. It arms nothing until `hacasdm swarm start`, and runs until it is stopped.

    Args:
        bundle: The model, until the edge publishes another. Without it, the one that ships with hacasdm.
        site: The site folder.
        id: This drone's id in the fleet, which is its autopilot's MAVLink system id.
        link: The autopilot: udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or a serial device.
        camera_link: The camera, where it does not send on the autopilot's link.
        baud: The speed of serial links.
        radio: Send all swarm traffic to this one link, instead of to the addresses in site.toml.
        backend: What runs the network.
        shadow: Log what it would command while someone else flies, and send none of it.
        logs: The folder for flight logs.
        log_limit_mib: This drone's oldest logs are deleted to keep them within this size.
        models: The folder for the bundles that the edge publishes.
        updates: Fly BUNDLE whatever has been published, and upload no logs.
    """
    import gc
    import logging
    import os
    from contextlib import ExitStack

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # read when numpy loads; the agent has no use for its threads
    gc.set_threshold(100_000)  # collecting while so much is imported only slows the start

    from hacasdm_runtime.agent.companion import Disk, run_companion
    from hacasdm_runtime.agent.core import Options
    from hacasdm_runtime.agent.onboard import stop_on_signals
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.errors import InputError
    from hacasdm_runtime.files import MIB
    from hacasdm_runtime.link.radio import Radio
    from hacasdm_runtime.link.transports import open_link
    from hacasdm_runtime.model.bundle import load_bundle

    if log_limit_mib < 1:
        raise InputError(f"--log-limit-mib must be 1 or more, not {log_limit_mib}")
    logging.basicConfig(format=f"drone {id}: %(message)s")
    logging.getLogger("hacasdm_runtime").setLevel(logging.INFO)
    field, model = load_site(site), load_bundle(bundle)
    field.fleet.index_of(id)
    with ExitStack() as stack:
        autopilot = stack.enter_context(open_link(link, baud))
        camera = stack.enter_context(open_link(camera_link, baud)) if camera_link else None
        swarm = Radio(field.link, id, radio, baud)
        stack.enter_context(swarm.transport)
        options = Options(backend, shadow=shadow, position_hz=20.0)
        disk = Disk(logs, log_limit_mib * MIB, models if updates else None)
        stop = stack.enter_context(stop_on_signals())
        run_companion(field, id, model, options, (autopilot, camera, swarm), disk, stop)
