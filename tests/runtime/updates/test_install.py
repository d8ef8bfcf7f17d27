"""A full disk, a kill at any step and a bundle that fails to start all leave a drone on a good bundle."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from edge_rig import INSTALLED, catch_up, model, version

from hacasdm_runtime.updates.shelf import TRIAL_STARTS, Shelf

KILLER = """
import itertools, json, os, shutil, signal, sys
from pathlib import Path
from edge_rig import boot, catch_up, version
from hacasdm_runtime.config.site_file import load_site

site, results = load_site("site"), []
boot(Path("drone1"), site, 1)
for fatal in itertools.count():
    folder = Path(shutil.copytree("drone1", f"copy{fatal}"))
    if not (child := os.fork()):
        steps = itertools.count()

        def die_at_the_step(frame, event, function):
            names = ("open", "write", "flush", "fsync", "replace", "unlink", "sendall")
            if event == "c_return" and function.__name__ in names and next(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

        drone = boot(folder, site, 1)
        sys.setprofile(die_at_the_step)
        os._exit(catch_up(drone))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    drone = boot(folder, site, 1)
    results.append([status, version(drone), catch_up(drone)])
    drone.close()
    if status >= 0:
        break
print(json.dumps(results))
"""


@pytest.fixture
def drone(field):
    """On model 2, and assigned model 3."""
    field.publish(model(2))
    drone = field.boot()
    assert catch_up(drone) == 2
    field.publish(model(3, 300_000))
    return drone


def test_a_kill_after_each_step_of_an_install(field, drone):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", KILLER], cwd=field.folder, env=environment)
    statuses, started_on, caught_up_to = map(list, zip(*json.loads(output), strict=True))
    assert statuses == [-9] * (len(statuses) - 1) + [3]
    assert started_on == sorted(started_on)
    assert min(started_on.count(2), started_on.count(3)) > 10
    assert set(started_on) == {2, 3}
    assert set(caught_up_to) == {3}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_download_that_fills_the_disk_is_dropped_and_tried_again(field, drone):
    draft = drone.shelf.draft_of(field.store.assignment().fleet)
    draft.symlink_to("/dev/full")
    assert (catch_up(drone), version(field.boot())) == (2, 2)
    assert drone.barred.endswith("No space left on device")
    assert not draft.is_symlink()
    assert catch_up(drone) == 3


@pytest.mark.parametrize("writes", range(5))
def test_a_disk_that_is_full_from_any_write_on(field, drone, monkeypatch, writes):
    allowed = iter(range(writes))

    def fsync(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        switched = writes >= 3  # the assignment, the bundle, the switch
        assert catch_up(drone) == version(field.boot()) == (3 if switched else 2)
        assert ("No space left" in drone.barred) != switched
    assert catch_up(field.boot()) == 3


def switched_shelf(drone):
    drone.round()
    assert drone.switch()
    return lambda: Shelf(drone.shelf.folder, drone.shelf.site, 1, INSTALLED)


def model_version(bundle):
    return bundle.manifest.model_version


def test_a_bundle_that_raises_at_its_start_is_given_up_until_it_is_published_again(field, drone):
    assert switched_shelf(drone)().start(lambda bundle: 6 // (3 - model_version(bundle))) == 6
    rebooted = field.boot()
    assert catch_up(rebooted) == 2
    assert "failed to start: integer division" in rebooted.barred
    field.publish(model(3, 300_000))
    assert catch_up(rebooted) == 3


def test_a_bundle_on_which_the_agent_keeps_dying_is_given_up(field, drone):
    reopen = switched_shelf(drone)
    assert [reopen().start(model_version) for _ in range(TRIAL_STARTS + 2)] == [3] * TRIAL_STARTS + [2, 2]
    assert "died 2 times" in field.boot().barred


def test_a_bundle_that_rots_on_the_disk_is_fetched_again(field, drone):
    assert catch_up(drone) == 3
    drone.shelf.path_of(drone.shelf.wanted).write_bytes(b"PK")
    rebooted = field.boot()
    assert version(rebooted) == 2
    assert [catch_up(rebooted), catch_up(rebooted)] == [2, 3]


@pytest.mark.parametrize("lost", ["*.zip", "state.json"])
def test_with_everything_damaged_it_starts_on_the_installed_bundle(field, drone, lost):
    assert catch_up(drone) == 3
    for path in drone.shelf.folder.glob(lost):
        path.write_bytes(bytes(100))
    rebooted = field.boot()
    assert version(rebooted) == 1
    catch_up(rebooted)
    assert catch_up(rebooted) == 3
