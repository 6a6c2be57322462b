"""Federated training: a Flower client that trains with Tarsia on data that stays where it is.

It needs `pip install 'tarsia[flower]'`. docs/flower.md is the guide.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tarsia.tensors import Array
from tarsia.trainer import Epoch, Evaluation, Samples, Trainer

try:
    from flwr import app as records
    from flwr.client import NumPyClient
    from flwr.clientapp import ClientApp
except ModuleNotFoundError as error:
    error.add_note("tarsia.flower needs Flower: pip install 'tarsia[flower]'")
    raise

__all__ = ["Client", "client_app"]

Data: TypeAlias = tuple[Samples, ArrayLike]
Config: TypeAlias = Mapping[str, Any]
Metrics: TypeAlias = dict[str, float]


class Client(NumPyClient):  # type: ignore[misc]
    """Only the trainer's trainable parameters travel, so all trainers must select the same ones.

    `training` and `validation` are each samples and their targets. Without `validation`, the client
    evaluates on `training`. A round's config may set "epochs" and "learning_rate".
    """

    def __init__(
        self, trainer: Trainer, training: Data, validation: Data | None = None, *, epochs: int = 1
    ) -> None:
        self.trainer = trainer
        self.training = training
        self.validation = training if validation is None else validation
        self.epochs = epochs

    def get_parameters(self, config: Config) -> list[Array]:
        return self.trainer.get_weights()

    def fit(self, parameters: Sequence[Array], config: Config) -> tuple[list[Array], int, Metrics]:
        epochs = config.get("epochs", self.epochs)
        if not isinstance(epochs, int) or epochs < 1:
            raise ValueError(f"expected a whole number of epochs from 1, found {epochs!r}")
        self.trainer.set_weights(parameters)
        if "learning_rate" in config:
            self.trainer.learning_rate = config["learning_rate"]
        if "server-round" in config:
            # A client that is made anew for each round would shuffle alike in all of them.
            self.trainer.epochs = (config["server-round"] - 1) * epochs
        history = self.trainer.fit(*self.training, epochs=epochs)
        return self.trainer.get_weights(), _count(self.training), _metrics(history[-1])

    def evaluate(self, parameters: Sequence[Array], config: Config) -> tuple[float, int, Metrics]:
        self.trainer.set_weights(parameters)
        result = self.trainer.evaluate(*self.validation)
        return result.loss, _count(self.validation), _metrics(result)


def client_app(make_client: Callable[[records.Context], Client]) -> ClientApp:
    """An app for the strategies of flwr.serverapp. It makes a client for each message."""

    def train(message: records.Message, context: records.Context) -> records.Message:
        arrays, config = message.content["arrays"], message.content.get("config", {})
        weights, count, metrics = make_client(context).fit(arrays.to_numpy_ndarrays(), config)
        named = dict(zip(arrays, map(records.Array, weights), strict=True))
        return _reply(message, count, metrics, arrays=records.ArrayRecord(named))

    def evaluate(message: records.Message, context: records.Context) -> records.Message:
        arrays, config = message.content["arrays"], message.content.get("config", {})
        _, count, metrics = make_client(context).evaluate(arrays.to_numpy_ndarrays(), config)
        return _reply(message, count, metrics)

    app = ClientApp()
    app.train()(train)
    app.evaluate()(evaluate)
    return app


def _reply(message: records.Message, count: int, metrics: Metrics, **rest: Any) -> records.Message:
    content = {"metrics": records.MetricRecord({"num-examples": count, **metrics}), **rest}
    return records.Message(records.RecordDict(content), reply_to=message)


def _count(data: Data) -> int:
    return len(np.asarray(data[1]))


def _metrics(result: Epoch | Evaluation) -> Metrics:
    accuracy = {} if result.accuracy is None else {"accuracy": result.accuracy}
    return {"loss": result.loss, **accuracy}
