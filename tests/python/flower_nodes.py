"""The processes of test_flower.py, which run in Flower's own environment.

Usage: flower_nodes.py FOLDER server|apps, or flower_nodes.py FOLDER client NUMBER
FOLDER has model.tflite and each client's data. It receives the weights of every round.
"""

import os
import socket
import sys
import time
from pathlib import Path

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"

import flwr
import numpy as np
import tarsia
from flwr.supercore.task_identity import TaskIdentity
from tarsia.flower import Client, client_app

CLIENTS = 3
ROUNDS = 8
CONFIG = {"epochs": 2, "learning_rate": 0.1}
FOLDER = Path(sys.argv[1])


def make_trainer():
    # The rate learns nothing, so that a round's own must arrive.
    options = {"loss": "sparse_cross_entropy", "learning_rate": 1e-9}
    return tarsia.Trainer(FOLDER / "model.tflite", threads=1, **options)


def make_client(number):
    data = np.load(FOLDER / f"data{number}.npz")
    return Client(make_trainer(), (data["x"], data["y"]), (data["test_x"], data["test_y"]))


def record(number, weights):
    np.savez(FOLDER / f"round{number}.npz", *weights)


def server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (FOLDER / "port").write_text(str(port))
    strategy = flwr.server.strategy.FedAvg(
        min_fit_clients=CLIENTS,
        min_evaluate_clients=CLIENTS,
        min_available_clients=CLIENTS,
        accept_failures=False,
        on_fit_config_fn=lambda _: CONFIG,
        evaluate_fn=lambda number, weights, _: record(number, weights),
    )
    history = flwr.server.start_server(
        server_address=f"127.0.0.1:{port}",
        config=flwr.server.ServerConfig(ROUNDS),
        strategy=strategy,
    )
    np.save(FOLDER / "losses.npy", [loss for _, loss in history.losses_distributed])


def client(number):
    while not (port := listening_port()):
        time.sleep(0.05)
    flwr.client.start_client(
        server_address=f"127.0.0.1:{port}", client=make_client(number).to_client(), insecure=True
    )


def listening_port():
    try:
        port = int((FOLDER / "port").read_text())
        socket.create_connection(("127.0.0.1", port)).close()
    except (OSError, ValueError):
        return None
    return port


class LocalGrid:
    """Hands a strategy's messages to the app, in place of a SuperLink and its nodes."""

    app = client_app(lambda context: make_client(context.node_config["partition-id"]))

    def get_node_ids(self):
        return list(range(10, 10 + CLIENTS))

    def send_and_receive(self, messages, timeout=None):
        return [
            self.app(message, self.context(message.metadata.dst_node_id)) for message in messages
        ]

    def context(self, node):
        settings = {"partition-id": self.get_node_ids().index(node)}
        return flwr.app.Context(1, node, settings, flwr.app.RecordDict(), {})


def apps():
    # A SuperLink would give these.
    TaskIdentity.run_id = TaskIdentity.task_id = TaskIdentity.node_id = 1
    result = flwr.serverapp.strategy.FedAvg().start(
        LocalGrid(),
        flwr.app.ArrayRecord(make_trainer().get_weights()),
        num_rounds=ROUNDS,
        train_config=flwr.app.ConfigRecord(CONFIG),
        evaluate_fn=lambda number, arrays: record(number, arrays.to_numpy_ndarrays()),
    )
    losses = [metrics["loss"] for metrics in result.evaluate_metrics_clientapp.values()]
    np.save(FOLDER / "losses.npy", losses)


if __name__ == "__main__":
    {"server": server, "client": client, "apps": apps}[sys.argv[2]](*sys.argv[3:])
