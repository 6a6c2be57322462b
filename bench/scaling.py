"""Shows how the time to load and compile a graph grows with its number of nodes."""

import argparse
import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p
from pathlib import Path

from bench.libtarsia import EXECUTOR_PARALLEL, MEMORY_MIN, OK, Error, Options, load_library
from bench.machine import processor_name
from bench.scaling_graphs import FORMATS, SHAPES, make_graph
from bench.speed_set import ROOT
from bench.trainer import Trainable, TrainOptions

# What is made of the open model, and with which options.
MODES: dict[str, tuple[str, ctypes.Structure]] = {
    "session": ("session", Options(threads=1)),
    "min": ("session", Options(threads=1, memory=MEMORY_MIN)),
    "parallel": ("session", Options(threads=2, executor=EXECUTOR_PARALLEL)),
    "trainer": (
        "trainer",
        TrainOptions(Options(threads=1), batch_size=1, trainable=Trainable(True)),
    ),
}


def timed(function: Callable[..., int], *arguments: object) -> tuple[float, c_void_p]:
    """Calls a function that makes something. Processor time is little affected by other work."""
    made, error = c_void_p(), Error()
    start = time.process_time()
    if function(*arguments, byref(made), byref(error)) != OK:
        raise error.exception()
    return time.process_time() - start, made


def measure(library: ctypes.CDLL, path: Path, mode: str) -> tuple[float, float]:
    kind, options = MODES[mode]
    loading, model = timed(library.tarsia_model_open_file, bytes(path), None)
    compiling, made = timed(getattr(library, f"tarsia_{kind}_create"), model, byref(options))
    getattr(library, f"tarsia_{kind}_destroy")(made)
    library.tarsia_model_close(model)
    return loading, compiling


def model_file(folder: Path, shape: str, count: int, extension: str) -> Path:
    path = folder / f"{shape}_{count}.{extension}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(FORMATS[extension](make_graph(SHAPES[shape], count)))
    return path


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--mode", choices=MODES, default="session")
    parser.add_argument("--nodes", type=int, nargs=2, default=(10_000, 100_000))
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "scaling")
    parser.add_argument("--library", type=Path, default=ROOT / "build" / "lib" / "libtarsia.so")
    arguments = parser.parse_args(words)
    library = load_library(arguments.library)
    counts = " and ".join(f"{count:,}" for count in arguments.nodes)
    print(f"{processor_name()}; ms of processor time at {counts} nodes\n")
    print_row(["Graph", "Format", "Load", "Ratio", "Compile", "Ratio"])
    print_row(["---"] * 6)
    for shape in arguments.shapes:
        for extension in arguments.formats:
            least = []
            for count in arguments.nodes:
                path = model_file(arguments.folder, shape, count, extension)
                runs = [measure(library, path, arguments.mode) for _ in range(arguments.repeats)]
                least.append([min(times) for times in zip(*runs, strict=True)])
            cells = [shape, extension]
            for few, many in zip(*least, strict=True):
                cells += [f"{1e3 * few:.0f}, {1e3 * many:.0f}", f"{many / few:.1f}"]
            print_row(cells)


if __name__ == "__main__":
    main(sys.argv[1:])
