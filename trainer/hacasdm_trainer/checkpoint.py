"""A run's checkpoint: one `.npz` of plain arrays, written atomically and never unpickled."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from hacasdm_runtime.decision.layout import OBSERVATION_LAYOUT
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_trainer.methods import make_model
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.settings import Settings

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.npz"
MOST_BYTES = 256 * 2**20


class _Versioned(msgspec.Struct, frozen=True):
    format_version: int = FORMAT_VERSION


class Progress(_Versioned, frozen=True, kw_only=True):
    """What a run was asked, and how far it has come."""

    settings: Settings
    command: str
    rollouts: int = 0
    cpu_s: float = 0.0
    finished: bool = True
    """False in a checkpoint from the middle of a run."""
    observation_layout: tuple[tuple[str, int], ...] = OBSERVATION_LAYOUT


@dataclass
class Checkpoint:
    progress: Progress
    model: Model
    moments: dict[str, Tensor]
    """The optimiser's state, by `parameter number/name`."""

    def restore(self, optimiser: torch.optim.Optimizer) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in self.moments.items():
            number, name = key.split("/")
            state.setdefault(int(number), {})[name] = value
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def to_bytes(progress: Progress, model: Model, optimiser: torch.optim.Optimizer | None = None) -> bytes:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, state in (optimiser.state_dict()["state"] if optimiser else {}).items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in state.items()}
    file = io.BytesIO()
    arrays = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
    np.savez(file, progress=np.frombuffer(msgspec.json.encode(progress), np.uint8), allow_pickle=False, **arrays)
    return file.getvalue()


def save(run: Path, progress: Progress, model: Model, optimiser: torch.optim.Optimizer) -> None:
    write_atomic(run / FILE_NAME, to_bytes(progress, model, optimiser))


def load(run: Path) -> Checkpoint:
    """Read the checkpoint in a run's folder."""
    path = run / FILE_NAME
    if not path.is_file():
        raise InputError(f"{run}: not a training run: it has no {FILE_NAME}")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: larger than any checkpoint, at over {MOST_BYTES >> 20} MiB")
    return from_bytes(path.read_bytes(), str(path))


def from_bundle(bundle: Bundle) -> Checkpoint:
    if bundle.training is None:
        raise InputError(f"{bundle.source}: it has no training part to carry on from. `hacasdm export` writes one")
    return from_bytes(bundle.training, f"{bundle.source}: training.bin")


def from_bytes(content: bytes, source: str) -> Checkpoint:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise InputError(f"it unpacks to over {MOST_BYTES >> 20} MiB")
        arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
        text = arrays.pop("progress").tobytes()
        if (version := msgspec.json.decode(text, type=_Versioned).format_version) != FORMAT_VERSION:
            raise InputError(f"its format is version {version}, and this hacasdm reads version {FORMAT_VERSION}")
        progress = msgspec.json.decode(text, type=Progress)
        if progress.observation_layout != OBSERVATION_LAYOUT:
            raise InputError("it was trained on another observation layout")
        model = make_model(progress.settings)
        model.load_state_dict(_under("model/", arrays))
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, msgspec.DecodeError) as error:
        raise InputError(f"{source}: not a usable checkpoint: {error}") from None
    return Checkpoint(progress, model, _under("optimiser/", arrays))


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): torch.tensor(array) for name, array in arrays.items() if name.startswith(prefix)}
