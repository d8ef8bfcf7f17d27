"""Who flies a bundle when no fleet is named."""

import io
import zipfile
import zlib
from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Fleet, VehicleClass
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import Bundle


class _Settings(msgspec.Struct):
    fleet: Fleet


class _Progress(msgspec.Struct):
    """The part of a training checkpoint's `progress` that names the fleet. Reading it needs no torch."""

    settings: _Settings


def own_fleet(bundle: Bundle) -> Fleet | None:
    """The fleet that a bundle was trained for, if it records one and its classes are not the built-in ones."""
    if bundle.training is None or _planar(bundle.manifest.classes) == _planar(PAPER_CLASSES):
        return None
    try:
        with np.load(io.BytesIO(bundle.training), allow_pickle=False) as arrays:
            fleet = msgspec.json.decode(arrays["progress"].tobytes(), type=_Progress).settings.fleet
        return Fleet({drone.vehicle_class: fleet.classes[drone.vehicle_class] for drone in fleet.drones}, fleet.drones)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, msgspec.DecodeError) as error:
        raise InputError(
            f"{bundle.source}: its fleet cannot be read from training.bin ({error}); give --fleet"
        ) from None


def _planar(classes: Mapping[str, VehicleClass]) -> dict[str, VehicleClass]:
    """The same classes without a vertical view, as bundles of the first version have the built-in ones."""
    return {name: replace(kind, camera=replace(kind.camera, vertical_view_deg=0.0)) for name, kind in classes.items()}


def require_classes(bundle: Bundle, built_in: Fleet) -> None:
    """Refuse the built-in fleet for a bundle of other classes. What it lacks is a fleet file, not more training."""
    if not built_in.classes.keys() <= bundle.manifest.classes.keys():
        raise InputError(
            f"{bundle.source} flies the classes {', '.join(bundle.manifest.classes)}, and not the built-in fleet. "
            "Name its fleet with --fleet or --site"
        )
