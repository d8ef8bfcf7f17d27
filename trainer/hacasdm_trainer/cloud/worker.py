"""What runs on each of a cluster's workers: a copy of the model, and worlds of its own."""

import hashlib
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

import hacasdm_runtime
import hacasdm_sitl
import hacasdm_trainer
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.experience.source import LocalSource
from hacasdm_trainer.methods import make_model
from hacasdm_trainer.settings import Settings


def code_digest() -> str:
    """Of the source that decides a rollout. A version number would not tell two checkouts apart."""
    packages = (Path(package.__path__[0]) for package in (hacasdm_runtime, hacasdm_sitl, hacasdm_trainer))
    sources = [path.read_text(encoding="utf-8") for package in packages for path in sorted(package.rglob("*.py"))]
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()[:12]


class Worker:
    """Only plain arrays cross to it and back, since Ray moves those without copying them into its messages."""

    def __init__(self) -> None:
        torch.set_num_threads(1)

    def version(self) -> str:
        return code_digest()

    def begin(self, settings_json: bytes, key: tuple[int, ...], difficulty: float) -> None:
        settings = msgspec.json.decode(settings_json, type=Settings)
        self._model = make_model(settings)
        self._source = LocalSource(settings, Roster(settings, self._model.device))
        torch.manual_seed(int(np.random.default_rng([settings.seed, *key]).integers(2**63)))
        self._source.begin(key, difficulty)

    def collect(self, weights: dict[str, NDArray]) -> tuple[list[NDArray], Counter[str]]:
        self._model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        (rollout,), tally = self._source.collect(self._model)
        return [column.numpy() for column in rollout], tally
