"""Three clients, each of which has samples of only one class, learn all three through Flower."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tarsia
from cli_support import pack
from train_support import Network, floats

ROOT = Path(__file__).resolve().parents[2]
PYTHON = Path(os.environ.get("TARSIA_FLOWER", ROOT / ".cache" / "flower" / "bin" / "python"))
NETWORK = Network()
CENTRES = 1.5 * floats((NETWORK.classes, *NETWORK.shape), seed=11)
# By client. Unequal, so that a wrong count shows in the weighted mean.
TRAINING_COUNTS = 96, 128, 160
TEST_COUNTS = 60, 40, 20
ROUNDS = 8
PATIENCE_SECONDS = 300

if not PYTHON.exists() and not os.environ.get("CI"):
    pytestmark = pytest.mark.skip(reason=f"there is no {PYTHON}: run make test-python")


def samples(label, count, seed):
    return CENTRES[label] + floats((count, *NETWORK.shape), seed), np.full(count, label)


def loss_and_accuracy(weights, x, y):
    first, first_bias, second, second_bias = weights
    scores = np.tanh(x @ first.T + first_bias) @ second.T + second_bias
    losses = np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(y)), y]
    return losses.mean(), np.mean(scores.argmax(axis=1) == y)


def run_nodes(folder, roles):
    """Ends them all as soon as one fails, since the others would wait for it."""
    # No proxy's address is passed on, so the nodes connect to each other directly.
    environment = {
        "PYTHONPATH": str(Path(tarsia.__file__).parents[1]),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_HOME": str(folder),
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [PYTHON, Path(__file__).with_name("flower_nodes.py"), folder]
    nodes = [subprocess.Popen([*command, *role.split()], env=environment) for role in roles]
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        while None in (statuses := [node.poll() for node in nodes]) and not any(statuses):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert statuses == [0] * len(roles)
    finally:
        for node in nodes:
            node.kill()
            node.wait()


@pytest.mark.parametrize(
    "roles",
    [["server", "client 0", "client 1", "client 2"], ["apps"]],
    ids=["server on loopback", "apps and messages"],
)
def test_averaged_model_improves(roles, tmp_path):
    (tmp_path / "model.tflite").write_bytes(pack(NETWORK.model()))
    held_out = [samples(label, count, 20 + label) for label, count in enumerate(TEST_COUNTS)]
    for label, (test_x, test_y) in enumerate(held_out):
        x, y = samples(label, TRAINING_COUNTS[label], 30 + label)
        np.savez(tmp_path / f"data{label}.npz", x=x, y=y, test_x=test_x, test_y=test_y)
    run_nodes(tmp_path, roles)

    rounds = [list(np.load(tmp_path / f"round{n}.npz").values()) for n in range(ROUNDS + 1)]
    x, y = map(np.concatenate, zip(*held_out, strict=True))
    losses, accuracies = np.transpose([loss_and_accuracy(weights, x, y) for weights in rounds])
    print("losses", losses.round(3), "accuracies", accuracies.round(3))
    assert all(map(np.array_equal, rounds[0], NETWORK.parameters()))
    assert all(np.diff(losses) < 0)
    assert accuracies[0] < 0.6
    assert accuracies[-1] > 0.85
    assert np.load(tmp_path / "losses.npy") == pytest.approx(losses[1:], rel=1e-4)
