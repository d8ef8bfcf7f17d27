"""A `Source` of rollouts on Ray actors. Each update waits for one rollout from every worker that is still alive."""

import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import msgspec
import ray
import torch

from hacasdm_runtime.errors import InputError
from hacasdm_trainer.cloud.connection import Head
from hacasdm_trainer.cloud.worker import Worker, code_digest
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.settings import Settings

USUAL_WORKERS = 8
MOST_WORKERS = 256
SILENCE_S = 300.0
"""A worker that takes this long over one call is lost. A first call compiles the kernels."""

_POLL_S = 2.0
_ATTEMPTS = 3


@contextmanager
def join_cluster(address: str, settings: Settings, workers: int | None = None) -> Iterator["Cluster"]:
    """Join the cluster whose head is at `HOST:PORT`, and put a worker on each free core, up to `workers`."""
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"--workers must be 1 to {MOST_WORKERS}, not {workers}")
    head = Head(address)
    with redirect_stdout(sys.stderr), head.joined():  # Ray prints its own notices, as of a lost node
        yield Cluster(head, settings, workers or USUAL_WORKERS)


class Cluster:
    def __init__(self, head: Head, settings: Settings, wanted: int) -> None:
        self._head, self._settings, self._wanted = head, msgspec.json.encode(settings), wanted
        self._workers: list[Any] = []
        self._code = code_digest()
        self.lost = 0
        """Workers that died or fell silent."""
        self._hire()

    @property
    def at_once(self) -> int:
        return max(len(self._workers), 1)

    def begin(self, key: tuple[int, ...], difficulty: float) -> None:
        """Each stage replaces lost workers where there is room, and so takes up nodes that have joined."""
        self._stage = key, difficulty
        self._hire()
        self._ask(lambda worker, number: worker.begin.remote(self._settings, (*key, number + 1), difficulty))

    def collect(self, model: Model, most: int) -> tuple[list[Rollout], Counter[str]]:
        self._head.check()
        weights = ray.put({name: value.cpu().numpy() for name, value in model.state_dict().items()})
        for _ in range(_ATTEMPTS):
            if not self._workers:
                self.begin((*self._stage[0], self.lost), self._stage[1])
            if answers := self._ask(lambda worker, _: worker.collect.remote(weights), most):
                tally: Counter[str] = Counter()
                for _, sums in answers:
                    tally.update(sums)
                return [Rollout(*map(torch.tensor, columns)).to(model.device) for columns, _ in answers], tally
        raise self._head.error(f"its workers died {_ATTEMPTS} times running, as when memory is short")

    def _hire(self) -> None:
        """Add workers on free cores, and check that they all run this code."""
        self._head.check()
        room = min(int(ray.available_resources().get("CPU", 0)), self._wanted - len(self._workers))
        if not self._workers and room < 1:
            time.sleep(_POLL_S)  # a dead worker's core takes a moment to show as free
            room = min(int(ray.available_resources().get("CPU", 0)), self._wanted)
        if room > 0:
            actor = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Worker)
            self._workers += [actor.remote() for _ in range(room)]
            if other := set(self._ask(lambda worker, _: worker.version.remote())) - {self._code}:
                raise self._head.error(f"a node has another version of hacasdm ({other.pop()}, and here {self._code})")
        elif not self._workers:
            raise self._head.error("the cluster has no free core for a worker")

    def _ask(self, call: Callable[[Any, int], Any], most: int | None = None) -> list[Any]:
        """The answers of the first `most` workers, without those that were lost on the way."""
        asked = {call(worker, number): worker for number, worker in enumerate(self._workers[:most])}
        deadline = time.monotonic() + SILENCE_S
        while late := ray.wait(list(asked), num_returns=len(asked), timeout=_POLL_S)[1] if asked else []:
            self._head.check()
            if time.monotonic() > deadline:
                break
        answers = []
        for reference, worker in asked.items():
            try:
                answers.append(ray.get(reference, timeout=0 if reference in late else SILENCE_S))
            except ray.exceptions.RayError as error:
                self._lose(worker, error)
        return answers

    def _lose(self, worker: Any, error: Exception) -> None:
        cause = str(error).strip().splitlines()[-1]
        if isinstance(error, ray.exceptions.RayTaskError) or getattr(error, "actor_init_failed", False):
            raise self._head.error(f"a worker failed, as when its node lacks this version of hacasdm: {cause}")
        self._head.check()
        self._workers.remove(worker)
        self.lost += 1
        ray.kill(worker)
        warnings.warn(f"lost a worker ({type(error).__name__}), and {len(self._workers)} carry on", stacklevel=1)
