"""Runs ONNX models through Tarsia and ONNX Runtime, interleaved, and compares their times."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from statistics import geometric_mean
from typing import Any

# NumPy's BLAS would otherwise start a third pool of threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from tarsia.versus.onnx_peer import Peer
from tarsia.versus.timing import Timing, time_interleaved

from bench.arguments import (
    add_shared,
    check_destination,
    check_isa,
    seconds,
    select_names,
    thread_counts,
)
from bench.libtarsia import Options, Session, TarsiaError, input_shapes, load_library, usable_isas
from bench.machine import processor_name
from bench.onnx_agreement import Oracle
from bench.onnx_models import MODELS, OnnxModel


@dataclass(frozen=True)
class Comparison:
    tarsia: Timing
    onnxruntime: Timing
    ratio: float  # of the medians: above 1, Tarsia is faster
    ratio_of_minima: float


@dataclass
class Result:
    name: str
    threads: dict[int, Comparison] = field(default_factory=dict)
    failure: str | None = None  # then there are no comparisons


def measure(library: ctypes.CDLL, model: OnnxModel, arguments: argparse.Namespace) -> Result:
    values = model.inputs[0]()
    oracle = Oracle(model, values)
    result = Result(model.name)
    for threads in arguments.threads:
        options = Options(threads=threads, isa=arguments.isa.encode() if arguments.isa else None)
        options.shapes = input_shapes([value.shape for value in values])
        options.shape_count = len(values)
        try:
            with Session(library, model.path(), options) as session:
                session.set_inputs(values)
                session.run()
                if objection := oracle.objection(session.outputs()):
                    return Result(model.name, failure=objection)
                peer = Peer(model.path(), threads, values)
                ours, theirs = time_interleaved([session.run, peer.run], arguments.duration)
        except TarsiaError as error:
            return Result(model.name, failure=str(error))
        ratios = theirs.median_ms / ours.median_ms, theirs.min_ms / ours.min_ms
        result.threads[threads] = Comparison(ours, theirs, *ratios)
    return result


def print_rows(result: Result) -> None:
    if result.failure:
        print(f"| {result.name:18} | {result.failure.splitlines()[0]} |", flush=True)
    for threads, row in result.threads.items():
        print(
            f"| {result.name:18} | {threads:7} | {row.tarsia.median_ms:9.4f} "
            f"| {row.onnxruntime.median_ms:15.4f} | {row.ratio:5.2f} "
            f"| {row.ratio_of_minima:9.2f} |",
            flush=True,
        )


def summarize(results: Sequence[Result]) -> dict[int, dict[str, Any]]:
    """By thread count, over the models that were timed."""
    ratios: dict[int, dict[str, float]] = {}
    for result in results:
        for threads, comparison in result.threads.items():
            ratios.setdefault(threads, {})[result.name] = comparison.ratio
    return {
        threads: {
            "models": len(by_name),
            "geometric_mean": geometric_mean(by_name.values()),
            "lowest": min(by_name.values()),
            "lowest_model": min(by_name, key=by_name.__getitem__),
        }
        for threads, by_name in ratios.items()
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.onnx_speed", description=__doc__)
    add = parser.add_argument
    add("--threads", type=thread_counts, default="1,2", metavar="LIST", help="default: 1,2")
    add("--isa", metavar="NAME", help="cap Tarsia's instruction set; the peer keeps the widest")
    add("--duration", type=seconds, default=3, help="seconds a model and thread count; default: 3")
    add_shared(parser, "words", "--json", "--build")
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> None:
    names = select_names([model.name for model in MODELS], arguments.words)
    models = [model for model in MODELS if model.name in names]
    library = load_library(arguments.build.resolve() / "lib" / "libtarsia.so")
    isas = usable_isas(library)
    check_isa(arguments.isa, isas)
    check_destination("--json", arguments.json)
    for model in models:
        if not model.path().is_file():
            sys.exit(f"bench: there is no file {model.path()}")
    setup = {
        "tarsia": library.tarsia_version().decode(),
        "onnxruntime": version("onnxruntime"),
        "processor": processor_name(),
        "isa": arguments.isa or isas[-1],
    }
    title = "Tarsia {tarsia} ({isa}) against ONNX Runtime {onnxruntime} on {processor}.\n"
    print(title.format(**setup))
    print("| model              | threads | Tarsia ms | ONNX Runtime ms | ratio | of minima |")
    print("|--------------------|--------:|----------:|----------------:|------:|----------:|")
    results = []
    for model in models:
        results.append(measure(library, model, arguments))
        print_rows(results[-1])
    summaries = summarize(results)
    print()
    for threads, summary in summaries.items():
        line = "geometric mean {geometric_mean:.2f}, lowest {lowest:.2f} ({lowest_model})"
        print(f"Threads {threads}, models {summary['models']}: {line.format(**summary)}.")
    if arguments.json:
        document = {**setup, "models": [asdict(result) for result in results], "threads": summaries}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")
    if failed := [result.name for result in results if result.failure]:
        sys.exit(f"bench: not timed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
