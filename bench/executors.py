"""Times the parallel executor beside the linear one, on graphs of many small branches."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema
from tarsia.versus.timing import paired_ratio, sample_interleaved

from bench.libtarsia import EXECUTOR_PARALLEL, Options, Session, load_library
from bench.machine import processor_name
from bench.small_cnn import Chain
from bench.speed_set import ROOT

LAYERS = 4
HEADINGS = (
    "Graph",
    "Linear, 1 thread, ms",
    "Linear, ms",
    "Parallel, ms",
    "Linear ÷ parallel",
    "Arenas, KiB",
)


@dataclass(frozen=True)
class Fan:
    """Branches of 3x3 convolutions that all read one image, and are then concatenated."""

    branches: int
    side: int
    channels: int

    @property
    def name(self) -> str:
        return f"{self.branches} branches of {self.side}x{self.side}x{self.channels}"

    def pack(self) -> bytes:
        shape = (1, self.side, self.side, self.channels)
        options = schema.Conv2DOptionsT(
            schema.Padding.SAME, 1, 1, schema.ActivationFunctionType.RELU
        )
        chain = Chain(shape)
        image, ends = chain.last, []
        for _ in range(self.branches):
            chain.last = image
            for _ in range(LAYERS):
                chain.add("CONV_2D", options, shape, (self.channels, 3, 3, self.channels))
            ends.append(chain.last)
        joined = (*shape[:3], self.channels * self.branches)
        chain.add("CONCATENATION", schema.ConcatenationOptionsT(3), joined)
        chain.graph.operators[-1].inputs = ends
        return chain.pack()


FANS = (Fan(32, 4, 8), Fan(32, 8, 8), Fan(16, 8, 16), Fan(16, 16, 16), Fan(8, 32, 32))


def measure(library: Path, model: Path, threads: int, seconds: float) -> list[str]:
    settings = (
        Options(threads=1),
        Options(threads=threads),
        Options(threads=threads, executor=EXECUTOR_PARALLEL),
    )
    with ExitStack() as stack:
        loaded = load_library(library)
        sessions = [stack.enter_context(Session(loaded, model, options)) for options in settings]
        samples = sample_interleaved([session.run for session in sessions], seconds)
        arenas = " / ".join(f"{session.arena_bytes / 1024:.0f}" for session in sessions[1:])
    medians = [[statistics.median(block) for block in blocks] for blocks in samples]
    times = [f"{1e3 * statistics.median(blocks):.3g}" for blocks in medians]
    return [*times, f"{paired_ratio(medians[1], medians[2]):.2f}", arenas]


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.executors", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="further models to time")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=5, help="for each graph")
    parser.add_argument("--library", type=Path, default=ROOT / "build" / "lib" / "libtarsia.so")
    arguments = parser.parse_args(words)
    print(f"{processor_name()}, {arguments.threads} threads\n")
    print_row(HEADINGS)
    print_row(["---"] * len(HEADINGS))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{fan.name}.tflite" for fan in FANS]
        for fan, path in zip(FANS, paths, strict=True):
            path.write_bytes(fan.pack())
        for path in [*paths, *arguments.models]:
            cells = measure(arguments.library, path, arguments.threads, arguments.seconds)
            print_row([path.stem, *cells])


if __name__ == "__main__":
    main(sys.argv[1:])
