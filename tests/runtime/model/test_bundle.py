import hashlib
import io
import json
import zipfile

import msgspec
import pytest
from graphs import random_bundle
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.fleet import Drone, Fleet, paper_fleet
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.archive import MAX_BYTES, pack, unpack
from hacasdm_runtime.model.bundle import bundle_from_bytes, bundle_to_bytes, load_bundle, save_bundle

CLASSES = paper_fleet().classes


@pytest.fixture(scope="module")
def bundle():
    return random_bundle()


@pytest.fixture(scope="module")
def content(bundle):
    return bundle_to_bytes(bundle)


def with_manifest(content, **changes):
    parts = unpack(content)
    text = json.dumps(json.loads(parts["manifest.json"]) | changes).encode()
    return pack(parts | {"manifest.json": text, "manifest.sha256": hashlib.sha256(text).hexdigest().encode()})


def test_saved_and_loaded(bundle, tmp_path):
    save_bundle(bundle, tmp_path / "model.zip")
    loaded = load_bundle(tmp_path / "model.zip")
    assert (loaded.policies, loaded.allocator, loaded.training) == (bundle.policies, b"allocator", b"critic")
    assert (loaded.manifest.model_version, loaded.manifest.classes) == (7, CLASSES)
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        assert loaded.digest == hashlib.sha256(archive.read("manifest.json")).hexdigest()


def test_the_same_model_gives_the_same_bytes(content):
    assert bundle_to_bytes(random_bundle(order=("low_res", "high_res"))) == content
    assert {entry.date_time for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize("backend", ["numba", "onnxruntime"])
def test_a_policy_must_reproduce_its_test_vectors(bundle, backend):
    assert bundle.policy("low_res", backend).view("action") == pytest.approx(
        bundle.vectors["low_res"]["action"][-1], abs=1e-5
    )
    with pytest.raises(InputError, match=f"'low_res' on {backend}: action is 0.0001 away"):
        random_bundle(error=1e-4).policy("low_res", backend)


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_bundle_is_refused(content, share):
    with pytest.raises(InputError, match=r"^cut\.zip: (cut short|not a bundle)"):
        bundle_from_bytes(content[: int(share * len(content))], "cut.zip")


@given(st.integers(-700, 700), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(bundle, content, place, change):
    damaged = bytearray(content)
    damaged[place] ^= change
    try:
        loaded = bundle_from_bytes(bytes(damaged))
    except InputError:
        return
    assert (loaded.digest, loaded.policies, loaded.allocator) == (bundle.digest, bundle.policies, bundle.allocator)


@pytest.mark.parametrize(
    ("part", "edit", "cause"),
    [
        ("policies/low_res.onnx", lambda old: old[:-1] + b"x", "policies/low_res.onnx was altered"),
        ("manifest.json", lambda old: old.replace(b"3.333", b"9.333"), "manifest.json was altered"),
        ("manifest.json", lambda old: old[:50], "manifest.json: Input data was truncated"),
        ("manifest.json", lambda old: None, "manifest.json is missing"),
        ("allocator.onnx", lambda old: None, "allocator.onnx is missing"),
        ("notes.txt", lambda old: b"hello", "does not list 'notes.txt'"),
    ],
)
def test_an_altered_bundle_is_refused(content, part, edit, cause):
    parts = unpack(content)
    parts[part] = edit(parts.get(part))
    with pytest.raises(InputError, match=cause):
        bundle_from_bytes(pack({name: data for name, data in parts.items() if data is not None}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2, "novelty": 1}, "format is version 2"),
        ({"observation_layout": [["sonar", OBSERVATION_SIZE]]}, "another observation layout.*sonar"),
        ({"control_hz": 20}, "trained at 20 Hz"),
        ({"model_version": "one"}, "model_version"),
    ],
)
def test_a_bundle_for_other_software_is_refused(content, changes, cause):
    with pytest.raises(InputError, match=cause):
        bundle_from_bytes(with_manifest(content, **changes))


def test_sizes_are_limited(tmp_path):
    with pytest.raises(InputError, match="unpacks to more than"):
        bundle_from_bytes(pack({"training.bin": bytes(MAX_BYTES + 1)}))
    with (tmp_path / "huge.zip").open("wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(InputError, match="larger than the 64 MiB"):
        load_bundle(tmp_path / "huge.zip")


def test_a_run_folder_or_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="a folder, not a bundle"):
        load_bundle(tmp_path)
    with pytest.raises(InputError, match=r"absent\.zip: No such file"):
        load_bundle(tmp_path / "absent.zip")


def fleet_of(name, **changes):
    return Fleet({name: msgspec.structs.replace(CLASSES["low_res"], **changes)}, (Drone(1, name, (0, 0)),))


@pytest.mark.filterwarnings("error")
def test_the_fleet_is_checked_against_what_was_trained(bundle):
    bundle.check_fleet(paper_fleet(20))
    with pytest.raises(InputError, match="not trained for the vehicle class 'heavy', only for high_res, low_res"):
        bundle.check_fleet(fleet_of("heavy"))
    with pytest.raises(InputError, match=r"up to 4\.17 m/s, but the fleet has speed_mps = 8"):
        bundle.check_fleet(fleet_of("low_res", speed_mps=8.0))
    with pytest.warns(UserWarning, match=r"mass_kg was 0\.4 and is 1\.5"):
        bundle.check_fleet(fleet_of("low_res", mass_kg=1.5))
