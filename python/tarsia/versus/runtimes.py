"""The contenders. Run as a module, it makes one cold start and prints the report."""

import importlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

import tarsia
from tarsia.versus.inputs import Arrays
from tarsia.versus.starts import measure_start

OURS = "tarsia"


@dataclass(frozen=True)
class Runtime:
    title: str
    package: str  # as pip names it
    module: str  # ours, with its `VERSION`, `Peer` and `expected_outputs`

    def load(self) -> ModuleType:
        """Raises ImportError unless it is installed."""
        return importlib.import_module(f"tarsia.versus.{self.module}")


# By the format that each reads.
PEERS = {
    "tflite": Runtime("LiteRT", "ai-edge-litert", "litert_peer"),
    "onnx": Runtime("ONNX Runtime", "onnxruntime", "onnx_peer"),
}


class Contender:
    """Tarsia's side: a session that holds its inputs, so that `run` copies nothing."""

    def __init__(self, path: Path, threads: int, values: Arrays) -> None:
        shapes = {position: value.shape for position, value in enumerate(values)}
        self.model = tarsia.load(path)
        self.session = self.model.session(threads=threads, shapes=shapes, free_shapes=True)
        for position, value in enumerate(values):
            self.session.input_buffer(position)[...] = value
        self.run = self.session.invoke


def main(runtime: str, path: str, threads: str, inputs: str) -> None:
    opener: Callable[..., Contender] = Contender if runtime == OURS else PEERS[runtime].load().Peer
    with np.load(inputs) as archive:
        values = list(archive.values())
    report = measure_start(
        lambda: opener(Path(path), int(threads), values), lambda opened: opened.run
    )
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
