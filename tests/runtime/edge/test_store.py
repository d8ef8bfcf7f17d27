"""`edge publish` and `edge rollback`."""

import base64
import json
import zipfile

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from edge_rig import INSTALLED, Field, model
from rig import PRIVATE

from hacasdm_runtime import cli
from hacasdm_runtime.config.keys import generate_keys, save_private_keys
from hacasdm_runtime.edge.store import Store, find_assignment
from hacasdm_runtime.model.bundle import bundle_to_bytes, make_bundle, save_bundle
from hacasdm_runtime.updates.signing import sign_bundle


@pytest.fixture
def field(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for version in (1, 2, 3):
        save_bundle(model(version), tmp_path / f"{version}.zip")
    return Field(tmp_path)


def edge(*arguments):
    return cli.main(["edge", *arguments, "--site", "site"])


def test_publish_and_rollback_say_what_each_drone_is_to_hold(field, capsys):
    def assigned(*arguments):
        assert edge(*arguments, "--json") == 0
        return [drone["model_version"] for drone in json.loads(capsys.readouterr().out)["drones"]]

    assert assigned("publish", "2.zip", "--canary", "1", "--canary", "3") == [2, None, 2]
    assert assigned("publish", "2.zip") == [2, 2, 2]
    assert assigned("publish", "3.zip", "--canary", "2") == [2, 3, 2]
    assert assigned("rollback") == [2, 2, 2]
    assert edge("rollback") == 0
    assert "drone 1, 2, 3: to hold the installed bundle" in capsys.readouterr().out
    assert edge("rollback") == 2
    assert "nothing to roll back" in capsys.readouterr().err


def test_the_signatures_are_as_documented(field):
    field.publish(model(2))
    key = load_pem_public_key((field.folder / "site" / "release.pub").read_bytes())
    signed = json.loads((field.store.folder / "assignment.json").read_text())["signed"]
    key.verify(base64.b64decode(signed["signature"]), b"hacasdm assignment " + signed["text"].encode())
    digest = json.loads(signed["text"])["fleet"]["digest"]
    with zipfile.ZipFile(field.store.folder / "bundles" / f"{digest}.zip") as archive:
        key.verify(archive.read("manifest.sig"), b"hacasdm bundle 1" + archive.read("manifest.sha256"))


def test_what_drones_would_refuse_is_not_published(field, capsys):
    stranger = generate_keys()[1]
    save_private_keys(stranger, field.folder / "other-keys")
    save_bundle(sign_bundle(model(4), stranger.release), field.folder / "foreign.zip")
    broken = make_bundle(INSTALLED.policies, b"no graph", INSTALLED.manifest.classes, INSTALLED.vectors, "", 4)
    save_bundle(broken, field.folder / "allocator.zip")
    (field.folder / "cut.zip").write_bytes(bundle_to_bytes(model(4))[:-50])
    assert edge("publish", "1.zip", "--installed", "2.zip") == 2
    assert "model 2 is installed on the drones. Export or tune it with --model-version 3" in capsys.readouterr().err
    before = field.publish(model(3))
    for arguments, cause in [
        (["2.zip"], "model 3 was published before"),
        (["3.zip", "--canary", "9"], "no drone 9"),
        (["3.zip", "--keys", "other-keys"], "not the one whose public half"),
        (["3.zip", "--keys", "site"], "release.key"),
        (["foreign.zip"], "not signed with this site's release key"),
        (["allocator.zip"], "cannot load the graph"),
        (["cut.zip"], "cut short"),
    ]:
        assert edge("publish", *arguments) == 2
        assert cause in capsys.readouterr().err
    assert field.store.assignment() == before
    assert len(list((field.store.folder / "bundles").iterdir())) == 1


def test_a_bundle_signed_at_export_is_published_byte_for_byte(field):
    signed = sign_bundle(model(2), PRIVATE.release)
    assert field.store.path_of(field.publish(signed).fleet.digest).read_bytes() == bundle_to_bytes(signed)


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"format_version": 2}', "its format is version 2")])
def test_a_damaged_store_is_named_and_left_alone(field, capsys, text, cause):
    field.publish(model(2))
    (path := field.store.folder / "assignment.json").write_text(text)
    assert [edge("publish", "3.zip"), edge("rollback"), edge("serve")] == [2, 2, 2]
    assert capsys.readouterr().err.count(f"assignment.json: {cause}") == 3
    assert path.read_text() == text


def test_preflight_finds_the_assignment_in_the_store_or_at_the_edge(field):
    assignment, elsewhere = field.publish(model(2)), Store(field.folder / "absent", field.site)
    assert (find_assignment(field.store), find_assignment(elsewhere)) == (assignment, None)
    with field.serve():
        assert find_assignment(elsewhere) == assignment
