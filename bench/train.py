"""Times training steps of MobileNet v2 with Adam in Tarsia and in PyTorch, interleaved."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tarsia.versus.timing import Timing, time_interleaved

from bench.arguments import add_shared
from bench.libtarsia import MEMORY_MIN, Options, TarsiaError, load_library
from bench.machine import processor_name
from bench.speed_set import ROOT, Model, generate_missing
from bench.trainer import ADAM, SPARSE_CROSS_ENTROPY, Trainer, TrainOptions, dimensions

MODEL = "mobilenet_v2_f32.tflite"
IMAGE = (224, 224, 3)
CLASSES = 1000
LEARNING_RATE = 1e-5
GOALS = {"fast": 0, "min": MEMORY_MIN}
# The peak comes in the second step at the latest.
COMMAND_STEPS = 3
MIB = 1 << 20

# Tarsia trains the network as its file has it, with batch normalisation folded away.
TORCH_FLAGS = {
    "PyTorch, folded, NHWC": ["--channels-last"],
    "PyTorch, folded, NCHW": [],
    "PyTorch, batch norm, NHWC": ["--batch-norm", "--channels-last"],
    "PyTorch, batch norm, NCHW": ["--batch-norm"],
}


@dataclass(frozen=True)
class Row:
    name: str
    timing: Timing
    peak_bytes: int  # of the whole process
    import_bytes: int = 0


class TorchWorker:
    """bench/train_torch.py in a process of its own, which `stack` ends."""

    def __init__(self, stack: ExitStack, arguments: argparse.Namespace, flags: list[str]) -> None:
        command = [arguments.torch_python, "-P", ROOT / "bench" / "train_torch.py"]
        self._process = stack.enter_context(
            subprocess.Popen(
                [*command, *shared_flags(arguments), *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        )
        self.facts: dict[str, Any] = {}

    def step(self) -> None:
        requests, answers = self._process.stdin, self._process.stdout
        if not (requests and answers and requests.write(b"\n") and (answer := answers.readline())):
            raise ChildProcessError("PyTorch stopped; does --torch-python have it installed?")
        self.facts = json.loads(answer)


def shared_flags(arguments: argparse.Namespace) -> list[str]:
    return [
        *("--batch-size", str(arguments.batch_size)),
        *("--threads", str(arguments.threads)),
        *("--learning-rate", str(LEARNING_RATE)),
    ]


def make_samples(count: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    random = np.random.default_rng(0)
    images = random.random((count, *IMAGE), np.float32)
    return images, random.integers(CLASSES, size=count, dtype=np.int32)


def make_trainer(arguments: argparse.Namespace, goal: int) -> Trainer:
    options = TrainOptions(
        run=Options(threads=arguments.threads, memory=goal),
        loss=SPARSE_CROSS_ENTROPY,
        batch_size=arguments.batch_size,
        optimizer=ADAM,
        learning_rate=LEARNING_RATE,
    )
    library = load_library(arguments.build.resolve() / "lib" / "libtarsia.so")
    return Trainer(library, (arguments.zoo / MODEL).read_bytes(), options)


def command_peak(arguments: argparse.Namespace, goal: str) -> int:
    """The peak resident memory of `tarsia train`."""
    with tempfile.TemporaryDirectory() as folder:
        data, targets = Path(folder, "data.npy"), Path(folder, "targets.npy")
        images, classes = make_samples(COMMAND_STEPS * arguments.batch_size)
        np.save(data, images)
        np.save(targets, classes)
        command = [
            *(arguments.build / "tarsia", "train", arguments.zoo / MODEL, "--json"),
            *("--data", data, "--targets", targets, "--epochs", "1", "--memory", goal),
            *("--loss", "cross-entropy", "--optimizer", "adam", *shared_flags(arguments)),
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise TarsiaError(result.stderr.strip())
    return int(json.loads(result.stdout)["peak_rss_bytes"])


def measure(arguments: argparse.Namespace) -> tuple[list[Row], str]:
    """Also gives PyTorch's version."""
    peaks = [command_peak(arguments, goal) for goal in GOALS]
    images, classes = make_samples(arguments.batch_size)
    trainers = [make_trainer(arguments, goal) for goal in GOALS.values()]
    steps: list[Callable[[], object]] = [partial(each.step, [images], classes) for each in trainers]
    with ExitStack() as stack:
        workers = [TorchWorker(stack, arguments, flags) for flags in TORCH_FLAGS.values()]
        for worker in workers:
            worker.step()
        ours = sum(math.prod(dimensions(each.shape)) for each in trainers[0].parameters)
        if ours != (theirs := workers[0].facts["parameters"]):
            raise TarsiaError(f"expected {MODEL} to have {theirs} parameters, found {ours}")
        timings = iter(time_interleaved([*steps, *(w.step for w in workers)], arguments.duration))
    rows = [
        Row(f"Tarsia, {goal}", next(timings), peak) for goal, peak in zip(GOALS, peaks, strict=True)
    ]
    for name, worker in zip(TORCH_FLAGS, workers, strict=True):
        rows.append(
            Row(name, next(timings), worker.facts["peak_bytes"], worker.facts["import_bytes"])
        )
    return rows, workers[0].facts["version"]


def print_table(rows: list[Row]) -> None:
    headings = ["Median, ms", "Least, ms", "÷ first", "of minima", "Peak, MiB", "above import"]
    width = max(len(row.name) for row in rows)

    def print_row(name: str, cells: list[str]) -> None:
        padded = map(str.rjust, cells, map(len, headings))
        print("|", " | ".join([name.ljust(width), *padded]), "|")

    print_row("", headings)
    print_row("---", ["--:"] * len(headings))
    for row in rows:
        cells = [
            f"{row.timing.median_ms:.0f}",
            f"{row.timing.min_ms:.0f}",
            f"{row.timing.median_ms / rows[0].timing.median_ms:.2f}",
            f"{row.timing.min_ms / rows[0].timing.min_ms:.2f}",
            f"{row.peak_bytes / MIB:.0f}",
            f"{(row.peak_bytes - row.import_bytes) / MIB:.0f}" if row.import_bytes else "",
        ]
        print_row(row.name, cells)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.train", description=__doc__)
    add = parser.add_argument
    add("--torch-python", default=sys.executable, metavar="FILE", help="a Python that has PyTorch")
    add("--batch-size", type=int, default=10, help="default: 10")
    add("--threads", type=int, default=1, help="default: 1")
    add("--duration", type=float, default=90, help="seconds in all; default: 90")
    add_shared(parser, "--json", "--build", "--corpus", "--zoo")
    arguments = parser.parse_args()
    if min(arguments.batch_size, arguments.threads) < 1:
        parser.error("expected a batch size and threads of at least 1")
    return arguments


def run(arguments: argparse.Namespace) -> None:
    probe = subprocess.run(
        [arguments.torch_python, "-c", "import torch"], capture_output=True, check=False
    )
    if probe.returncode != 0:
        sys.exit(f"bench: {arguments.torch_python} lacks PyTorch; name another with --torch-python")
    model = Model(arguments.zoo / MODEL, macs=0, layerwise_bound_bytes=None, generated=True)
    generate_missing([model], arguments.corpus, arguments.zoo)
    rows, version = measure(arguments)
    print(
        f"A step of MobileNet v2 with Adam: batch {arguments.batch_size}, threads "
        f"{arguments.threads}, {processor_name()}, PyTorch {version}.\n"
    )
    print_table(rows)
    if arguments.json:
        document = {"pytorch": version, "rows": [asdict(row) for row in rows]}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (OSError, TarsiaError) as error:
        sys.exit(f"bench: {error}")
