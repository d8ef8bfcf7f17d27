import msgspec
import pytest
import torch
from full_disk import room_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.model.bundle import DEFAULT_BUNDLE, load_bundle
from hacasdm_trainer import checkpoint, training
from hacasdm_trainer.curves import Curves
from hacasdm_trainer.experience.source import LocalSource
from hacasdm_trainer.settings import Settings

TINY = Settings(paper_fleet(), steps=5_000, drones_at_once=50)


def train(run, settings=TINY):
    training.train(run, training.start_run(run, settings, "test"), threads=1)
    return checkpoint.load(run).model.state_dict()


def curves(run):
    return set(EventAccumulator(str(run)).Reload().Tags()["scalars"])


@pytest.fixture(autouse=True)
def short_stages(monkeypatch):
    monkeypatch.setattr(training, "STAGE_ROLLOUTS", 3)
    monkeypatch.setattr(training, "CRITIC_ONLY_ROLLOUTS", 1)


def test_a_run_that_is_killed_and_resumed_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    unbroken, save = train(tmp_path / "unbroken"), checkpoint.save

    def killed_before_the_last_save(run, progress, *rest):
        if progress.rollouts > 8:
            raise KeyboardInterrupt
        save(run, progress, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "save", killed_before_the_last_save)
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path / "killed")
    killed = checkpoint.load(tmp_path / "killed").progress
    assert (killed.rollouts, killed.finished, checkpoint.load(tmp_path / "unbroken").progress.finished) == (
        7,
        False,
        True,
    )
    assert main(["train", "--out", str(tmp_path / "killed"), "--resume", "--threads", "1"]) == 0
    resumed = checkpoint.load(tmp_path / "killed").model.state_dict()
    assert all(torch.equal(resumed[name], value) for name, value in unbroken.items())
    parts = {"cloning", "implicit", "explicit", "scd", "tcd", "diversity", "skill_head"}
    assert {f"learning/{name}" for name in parts} <= curves(tmp_path / "killed")


@pytest.mark.parametrize(
    ("parts", "gone", "kept"),
    [(("imitation", "scd"), {"cloning", "scd"}, "tcd"), (("allocation", "tcd"), {"diversity", "tcd"}, "scd")],
)
def test_parts_switch_off(tmp_path, parts, gone, kept):
    train(tmp_path, msgspec.structs.replace(TINY, steps=3_000, without=parts))
    plotted = {name.removeprefix("learning/") for name in curves(tmp_path)}
    assert not plotted & gone
    assert kept in plotted


def test_bad_input_exits_2_and_keeps_the_run(tmp_path, capsys):
    start = training.start_run(tmp_path, TINY, "test")
    checkpoint.save(tmp_path, start.progress, start.model, torch.optim.Adam(start.model.parameters()))
    path = tmp_path / checkpoint.FILE_NAME
    kept, out = path.read_bytes(), ["train", "--out", str(tmp_path)]
    for arguments, cause in [
        (out, "already holds a run"),
        ([*out, "--resume", "--seed", "9"], "another --seed"),
        ([*out, "--resume", "--device", "abacus"], "--device abacus"),
        (["train", "--out", str(tmp_path / "new"), "--resume"], "not a training run"),
        (["train", "--out", str(tmp_path / "new"), "--steps", "0"], "steps"),
    ]:
        assert main(arguments) == 2
        assert cause in capsys.readouterr().err
    assert path.read_bytes() == kept
    path.write_bytes(kept[: len(kept) // 2])
    assert main([*out, "--resume"]) == 2
    assert "not a usable checkpoint" in capsys.readouterr().err


def test_a_second_command_is_refused_a_folder_in_which_a_run_has_begun(tmp_path, monkeypatch, capsys):
    out, statuses = ["--out", str(tmp_path / "run")], []

    def others_start(*_, **__):
        statuses.extend(main(command) for command in (["train", *out], ["train", *out, "--resume"], ["compare", *out]))
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", others_start)
    assert (main(["train", *out]), statuses) == (130, [2, 2, 2])
    assert capsys.readouterr().err.count("run: another hacasdm command is writing there") == 3


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(("room_bytes", "file"), [(10, "events.out"), (10_000, "checkpoint.npz")])
def test_a_full_disk_is_one_line_and_leaves_no_draft(tmp_path, capsys, room_bytes, file):
    flags = ["--steps", "2000", "--drones-at-once", "50", "--threads", "1", "--without", "imitation"]
    train(tmp_path / "compiled", msgspec.structs.replace(TINY, steps=1, without=("imitation",)))
    with room_for(room_bytes):
        assert main(["train", "--out", str(tmp_path / "run"), *flags]) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"hacasdm: {tmp_path / 'run' / file}")
    assert [path.name[:10] for path in (tmp_path / "run").iterdir()] == ["events.out"]


def test_a_resumed_run_hides_the_points_that_it_repeats(tmp_path):
    first = Curves(tmp_path, 1)
    for step in (10, 20, 30):
        first.add(step, {"loss": 1.0})
    Curves(tmp_path, 11).add(20, {"loss": 0.5})
    points = EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [(point.step, point.value) for point in points] == [(10, 1.0), (20, 0.5)]


def test_a_cluster_that_ends_a_run_in_one_stage_flies_it_at_full_difficulty(tmp_path):
    difficulties = []

    class Wide(LocalSource):
        at_once = 8

        def begin(self, key, difficulty):
            difficulties.append(difficulty)
            raise KeyboardInterrupt

    settings = msgspec.structs.replace(TINY, steps=10_000, without=("imitation",))
    with pytest.raises(KeyboardInterrupt):
        training.train(
            tmp_path, training.start_run(tmp_path, settings, "test"), threads=1, cluster=Wide(settings, None)
        )
    assert difficulties == [1.0]


def test_a_run_can_start_from_a_bundle(tmp_path, capsys):
    flags = ["--start", str(DEFAULT_BUNDLE), "--steps", "2000", "--drones-at-once", "50", "--threads", "1"]
    assert main(["train", "--out", str(tmp_path), *flags, "--method", "happo"]) == 2
    assert "cannot change the method" in capsys.readouterr().err
    assert main(["train", "--out", str(tmp_path), *flags]) == 0
    shipped, trained = checkpoint.from_bundle(load_bundle()), checkpoint.load(tmp_path)
    before, after = shipped.model.policy(0).trunk.weight, trained.model.policy(0).trunk.weight
    assert 0 < (after - before).norm() < 0.05 * before.norm()
    assert "learning/cloning" not in curves(tmp_path)
