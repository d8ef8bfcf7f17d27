import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from full_disk import room_for

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer, write_atomic

KILLED_WHILE_WRITING = """
import os, pathlib, sys
from hacasdm_runtime.files import sole_writer, write_atomic
os.fsync = lambda handle: os._exit(9)
path = pathlib.Path(sys.argv[1])
with sole_writer(path.parent):
    write_atomic(path, "new")
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def hold(path):
    with sole_writer(path.parent):
        pass


@pytest.mark.parametrize("next_use", [hold, lambda path: write_atomic(path, "old")])
def test_a_killed_writer_leaves_the_old_file_and_no_lock_and_its_draft_is_cleared(tmp_path, next_use):
    path = tmp_path / "model[1].zip"
    path.write_text("old")
    (tmp_path / ".video.part").write_text("someone else's")
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, path]).returncode == 9
    assert (len(names(tmp_path)), path.read_text()) == (3, "old")
    next_use(path)
    assert names(tmp_path) == [".video.part", path.name]


def test_writers_at_once_leave_one_whole_file(tmp_path):
    path, contents = tmp_path / ("long" * 63), [bytes([number]) * 50_000 for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda content: write_atomic(path, content), contents))
    assert (names(tmp_path), path.read_bytes() in contents) == ([path.name], True)


def test_a_full_disk_names_the_file_and_keeps_its_old_content(tmp_path):
    write_atomic(path := tmp_path / "map.svg", "old")
    with pytest.raises(OSError, match=r"map\.svg'$"), room_for(100):
        write_atomic(path, bytes(200))
    assert (names(tmp_path), path.read_text()) == (["map.svg"], "old")


def test_a_folder_is_held_by_whatever_name(tmp_path):
    (tmp_path / "latest").symlink_to(tmp_path / "run")
    with sole_writer(tmp_path / "run"), pytest.raises(InputError, match="latest: another hacasdm command"):
        hold(tmp_path / "latest" / "file")
    assert (tmp_path / "run").is_dir()


def test_an_init_that_fills_the_disk_leaves_nothing_to_bar_the_next(tmp_path, capsys):
    with room_for(1000):
        assert main(["init", str(tmp_path / "field")]) == 2
    assert (names(tmp_path), "fleet.toml: File too large" in capsys.readouterr().err) == ([], True)
    assert main(["init", str(tmp_path / "field")]) == 0
    assert len(load_site(tmp_path / "field").fleet.drones) == 5
