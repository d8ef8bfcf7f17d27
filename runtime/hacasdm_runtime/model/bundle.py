"""The bundle: a trained model in one zip file. docs/bundle.md describes the format."""

import hashlib
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from hacasdm_runtime.config.fleet import Fleet, Handling, VehicleClass
from hacasdm_runtime.decision.layout import ACTION_SIZE, CONTROL_HZ, OBSERVATION_LAYOUT, SKILLS, TARGET_SIZE
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.archive import MAX_BYTES, pack, unpack
from hacasdm_runtime.model.session import Session

if TYPE_CHECKING:
    from hacasdm_runtime.model.engine import Engine

FORMAT_VERSION = 1
DEFAULT_BUNDLE = Path(__file__).with_name("default.zip")
TOLERANCE = 1e-5

Vectors = dict[str, dict[str, np.ndarray]]  # class, then the graph's tensor by name: float32 [rows, n]

_INPUTS = {"observation": sum(size for _, size in OBSERVATION_LAYOUT), "skill": SKILLS}
_OUTPUTS = {"action": ACTION_SIZE, "target": TARGET_SIZE, "skill_logits": SKILLS}


class _Versioned(msgspec.Struct, frozen=True):
    format_version: int


class Manifest(_Versioned, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a bundle is for, and the SHA-256 of each of its parts."""

    model_version: Annotated[int, msgspec.Meta(ge=0)]
    observation_layout: tuple[tuple[str, int], ...]
    control_hz: float
    classes: dict[str, VehicleClass]
    command: str
    sha256: dict[str, str]
    handling: dict[str, Handling] = {}


@dataclass(frozen=True, eq=False)
class Bundle:
    """A policy graph for each vehicle class, the allocator's graph, test vectors, and what training carries on from."""

    manifest: Manifest
    policies: dict[str, bytes]
    allocator: bytes | None
    vectors: Vectors
    training: bytes | None
    source: str = "the bundle"
    """How messages name it."""
    signature: bytes | None = None
    """Of the digest, by a site's release key. `updates.signing` makes and checks it."""

    @property
    def digest(self) -> str:
        """The SHA-256 of the manifest, which identifies the whole bundle."""
        return _sha256(_encode(self.manifest))

    @property
    def handling(self) -> dict[str, Handling]:
        """How `tune` found that each class should be flown. Empty for a bundle that is not tuned."""
        return self.manifest.handling

    def check_fleet(self, fleet: Fleet) -> None:
        """Refuse a class that the model was not trained for, or one faster than it was. Warn of other differences."""
        for name in dict.fromkeys(drone.vehicle_class for drone in fleet.drones):
            trained, flown = self._trained_class(name), fleet.classes[name]
            if flown.speed_mps > trained.speed_mps * 1.01:
                raise InputError(
                    f"{self.source}: trained for {name!r} at up to {trained.speed_mps:.3g} m/s, but the fleet has "
                    f"speed_mps = {flown.speed_mps:.3g}. Lower it, or run `hacasdm train --fleet`"
                )
            if changes := _differences(trained, flown) + _differences(trained.camera, flown.camera):
                warnings.warn(f"{self.source} was trained for another {name!r}: {', '.join(changes)}", stacklevel=1)

    def policy(self, class_name: str, backend: str = "numba") -> "Engine | Session":
        """Build a class's policy on a backend, and check that it reproduces the test vectors."""
        from hacasdm_runtime.model.engine import Engine

        self._trained_class(class_name)
        if backend not in ("numba", "onnxruntime"):
            raise InputError(f"there is no backend {backend!r}: choose numba or onnxruntime")
        try:
            network = (Engine if backend == "numba" else Session)(self.policies[class_name])
            _check_vectors(network, self.vectors[class_name])
        except InputError as error:
            raise InputError(f"{self.source}: policy {class_name!r} on {backend}: {error}") from None
        return network

    def _trained_class(self, name: str) -> VehicleClass:
        if name not in self.manifest.classes:
            raise InputError(
                f"{self.source}: not trained for the vehicle class {name!r}, only for "
                f"{', '.join(self.manifest.classes)}. Run `hacasdm train --fleet` with your fleet file"
            )
        return self.manifest.classes[name]


def make_bundle(
    policies: dict[str, bytes],
    allocator: bytes | None,
    classes: dict[str, VehicleClass],
    vectors: Vectors,
    command: str,
    model_version: int,
    training: bytes | None = None,
    handling: dict[str, Handling] | None = None,
) -> Bundle:
    """Gather ONNX graphs and their test vectors (inputs and outputs by name) under a new manifest."""
    manifest = Manifest(
        FORMAT_VERSION, model_version, OBSERVATION_LAYOUT, CONTROL_HZ, classes, command, {}, handling or {}
    )
    draft = Bundle(manifest, policies, allocator, vectors, training)
    hashes = {name: _sha256(content) for name, content in _parts(draft).items()}
    # Through its own bytes, so that a bundle that could not be loaded cannot be made.
    hashed = msgspec.json.decode(_encode(msgspec.structs.replace(manifest, sha256=hashes)), type=Manifest)
    return bundle_from_bytes(bundle_to_bytes(replace(draft, manifest=hashed)))


def save_bundle(bundle: Bundle, path: Path) -> None:
    """Write a bundle atomically."""
    write_atomic(path, bundle_to_bytes(bundle))


def load_bundle(path: Path | None = None) -> Bundle:
    """Read and verify a bundle; without a path, the one that ships in the package."""
    path = Path(path or DEFAULT_BUNDLE)
    try:
        with path.open("rb") as file:
            content = file.read(min(path.stat().st_size or MAX_BYTES, MAX_BYTES) + 1)
    except IsADirectoryError:
        raise InputError(f"{path}: a folder, not a bundle. `hacasdm export` makes a bundle from a run") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return bundle_from_bytes(content, str(path))


def bundle_to_bytes(bundle: Bundle) -> bytes:
    """The zip file. The same bundle always gives the same bytes."""
    head = {"manifest.json": _encode(bundle.manifest), "manifest.sha256": bundle.digest.encode()}
    return pack(head | ({"manifest.sig": bundle.signature} if bundle.signature else {}) | _parts(bundle))


def bundle_from_bytes(content: bytes, source: str = "the bundle") -> Bundle:
    """Verify a zip file's hashes, version and observation layout. Messages name it as `source`."""
    try:
        parts = unpack(content)
        manifest, signature = _read_manifest(parts.pop("manifest.json"), parts), parts.pop("manifest.sig", None)
        for name, expected in manifest.sha256.items():
            if _sha256(parts[name]) != expected:
                raise InputError(f"{name} was altered: it does not match its hash in the manifest")
        if strays := sorted(parts.keys() - manifest.sha256.keys()):
            raise InputError(f"altered: the manifest does not list {strays[0]!r}")
        policies = {name: parts[f"policies/{name}.onnx"] for name in manifest.classes}
        vectors = {name: _read_vectors(parts[f"vectors/{name}.json"], name) for name in manifest.classes}
    except KeyError as error:
        raise InputError(f"{source}: not a whole bundle: {error.args[0]} is missing") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    allocator, training = parts.get("allocator.onnx"), parts.get("training.bin")
    return Bundle(manifest, policies, allocator, vectors, training, source, signature)


def _parts(bundle: Bundle) -> dict[str, bytes]:
    parts = {f"policies/{name}.onnx": graph for name, graph in bundle.policies.items()}
    for name, tensors in bundle.vectors.items():
        rows = {tensor: np.asarray(values, np.float32).tolist() for tensor, values in tensors.items()}
        parts[f"vectors/{name}.json"] = msgspec.json.encode(rows, order="deterministic")
    optional = {"allocator.onnx": bundle.allocator, "training.bin": bundle.training}
    return parts | {name: content for name, content in optional.items() if content is not None}


def _read_manifest(text: bytes, parts: dict[str, bytes]) -> Manifest:
    try:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version != FORMAT_VERSION:
            raise InputError(f"its format is version {version}, and this hacasdm reads version {FORMAT_VERSION}")
        if _sha256(text).encode() != parts.pop("manifest.sha256"):
            raise InputError("manifest.json was altered: it does not match manifest.sha256")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"manifest.json: {error}") from None
    if manifest.observation_layout != OBSERVATION_LAYOUT:
        changed = sorted({name for name, _ in set(manifest.observation_layout) ^ set(OBSERVATION_LAYOUT)})
        raise InputError(
            f"made for another observation layout (it differs in {', '.join(changed) or 'order'}). "
            "Train and export it with this version of hacasdm"
        )
    if manifest.control_hz != CONTROL_HZ:
        raise InputError(f"trained at {manifest.control_hz:g} Hz, and this hacasdm decides at {CONTROL_HZ} Hz")
    return manifest


def _read_vectors(text: bytes, class_name: str) -> dict[str, np.ndarray]:
    try:
        tensors = msgspec.json.decode(text, type=dict[str, list[list[float]]])
        arrays = {name: np.array(rows, np.float32) for name, rows in tensors.items()}
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"vectors/{class_name}.json: {error}") from None
    rows = len(arrays.get("observation", ()))
    if {name: array.shape for name, array in arrays.items()} != {n: (rows, s) for n, s in (_INPUTS | _OUTPUTS).items()}:
        raise InputError(f"vectors/{class_name}.json must hold equally many rows of {_INPUTS | _OUTPUTS}")
    return arrays


def _check_vectors(network: "Engine | Session", vectors: dict[str, np.ndarray]) -> None:
    for names, expected in ((network.inputs, _INPUTS), (network.outputs, _OUTPUTS)):
        if (found := {name: network.view(name).size for name in names}) != expected:
            raise InputError(f"the graph has {found} where {expected} is needed")
    results = {name: np.empty_like(vectors[name]) for name in _OUTPUTS}
    for row in range(len(vectors["observation"])):
        for name in _INPUTS:
            network.view(name)[:] = vectors[name][row]
        network.run()
        for name in _OUTPUTS:
            results[name][row] = network.view(name)
    for name, result in results.items():
        if not np.allclose(result, vectors[name], rtol=TOLERANCE, atol=TOLERANCE):
            raise InputError(f"{name} is {np.abs(result - vectors[name]).max():.2g} away from the test vectors")


def _differences(trained: msgspec.Struct, flown: msgspec.Struct) -> list[str]:
    pairs = ((name, getattr(trained, name), getattr(flown, name)) for name in trained.__struct_fields__)
    return [
        f"{name} was {was:.3g} and is {now:.3g}"
        for name, was, now in pairs
        if isinstance(was, int | float)
        and abs(now - was) > 0.01 * abs(was)
        and name != "vertical_view_deg"  # the map hides it
    ]


def _encode(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest, order="deterministic"))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
