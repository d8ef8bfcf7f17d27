"""Training on Ray. Whatever starts Ray runs in a network namespace of its own."""

import contextlib
import io
import json
import socket

import pytest
import torch
from ray_rig import call_isolated, can_isolate, cluster_of

from hacasdm_runtime.cli import main
from hacasdm_runtime.errors import InputError
from hacasdm_trainer import checkpoint, training
from hacasdm_trainer.cloud.connection import Head
from hacasdm_trainer.learning.learner import Learner

FLAGS = ["--steps", "6400", "--drones-at-once", "50", "--threads", "1"]


def train_while_a_node_dies(run):
    """The second node is killed after the second update. What the learner was given is noted."""
    training.STAGE_ROLLOUTS, training.CRITIC_ONLY_ROLLOUTS = 4, 1
    update, updates = Learner.update, []

    def watched(learner, rollouts, *rest):
        model, rollout = learner._model, rollouts[-1]
        with torch.no_grad():
            skill = torch.eye(6)[rollout.skill]
            choice, _ = model.decide(model.normaliser(rollout.observation[:-1]), skill, learner._roster)
            staleness = (choice.log_probability(rollout.action) - rollout.log_probability).abs().max().item()
        worlds = len({one.observation.numpy().tobytes() for one in rollouts})
        updates.append({"rollouts": len(rollouts), "worlds": worlds, "staleness": staleness})
        if len(updates) == 2:
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
        return update(learner, rollouts, *rest)

    Learner.update = watched
    with cluster_of(1, 1) as cluster, contextlib.redirect_stdout(io.StringIO()) as output:
        status = main(["train", "--out", run, "--ray", cluster.address, *FLAGS, "--json"])
    return status, output.getvalue(), updates


def test_training_on_two_nodes_outlives_one_of_them(tmp_path, capfd):
    if not can_isolate():
        pytest.skip("needs a network namespace: Linux, `unshare`, and user namespaces")
    status, output, updates = call_isolated(train_while_a_node_dies, str(tmp_path))
    assert (status, json.loads(output)["workers_lost"]) == (0, 1)
    assert "lost a worker" in capfd.readouterr().err
    counts = [update["rollouts"] for update in updates]
    assert counts == [update["worlds"] for update in updates] == [2, 2] + [1] * (len(counts) - 2)
    assert max(update["staleness"] for update in updates) < 1e-3  # every rollout was flown by the newest weights
    assert checkpoint.load(tmp_path).progress.rollouts == 4 + sum(counts) > 12


@pytest.mark.parametrize("address", ["auto", "local", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:x", ""])
def test_only_the_address_of_a_running_head_is_taken(address):
    with pytest.raises(InputError, match="--ray takes the HOST:PORT"):
        Head(address)


def test_bad_flags_and_an_absent_head_exit_2_before_a_run_begins(tmp_path, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for flags, cause in [
            (["--workers", "2"], "it needs --ray"),
            (["--ray", address, "--workers", "0"], "--workers must be 1 to"),
            (["--ray", address], "the cluster does not answer"),
        ]:
            assert main(["train", "--out", str(tmp_path / "run"), *FLAGS, *flags]) == 2
            assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
