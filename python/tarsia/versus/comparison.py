"""Compares Tarsia with a peer on one model, as far as both can run it."""

import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType

import numpy as np

import tarsia
from tarsia.versus.agreement import Difference, compare_output, describe, nudged
from tarsia.versus.inputs import Arrays, Shape, by_position, make_inputs
from tarsia.versus.report import NOISE, Figures, Input, Report, Verdict, judge
from tarsia.versus.runtimes import OURS, PEERS, Contender
from tarsia.versus.starts import report_of, start_interleaved
from tarsia.versus.timing import time_interleaved

NARROW_TYPES = ("int2", "int4", "int8", "uint8", "int16")
# LiteRT repeats its complaint for each tensor.
LONGEST_FAILURE = 300


class NoPeerError(Exception):
    """Nothing that is installed reads the model's format."""


@dataclass(frozen=True)
class Request:
    path: Path
    threads: int
    shapes: Mapping[str, Shape]
    files: Mapping[str, Path]
    duration: float
    starts: int


def load_peer(model: tarsia.Model) -> ModuleType:
    if model.format not in PEERS:
        raise NoPeerError(
            f"expected a .tflite or .onnx file, found {model.format}: no peer reads it"
        )
    runtime = PEERS[model.format]
    try:
        return runtime.load()
    except ImportError as error:
        raise NoPeerError(
            f"Tarsia has every operator of this model, but a comparison needs {runtime.title} "
            f"({error}): pip install {runtime.package}"
        ) from error


def failure_of(command: Sequence[object]) -> str | None:
    """Tries a start. It is in another process, since a runtime may crash on the model."""
    try:
        report_of(command)
    except subprocess.CalledProcessError as error:
        if error.returncode < 0:
            return signal.strsignal(-error.returncode)
        lines = error.stderr.decode(errors="replace").strip().splitlines()
        return (
            textwrap.shorten(lines[-1], LONGEST_FAILURE)
            if lines
            else f"exit status {error.returncode}"
        )
    return None


def verdict_on_failures(ours: str | None, theirs: str | None, peer: str) -> Verdict | None:
    if ours and theirs:
        return Verdict(
            "unknown", f"Neither runs on these inputs.\nTarsia: {ours}\n{peer}: {theirs}"
        )
    if ours:
        return Verdict("no", f"Only {peer} runs on these inputs.\nTarsia: {ours}")
    if theirs:
        return Verdict("unknown", f"Only Tarsia runs on these inputs.\n{peer}: {theirs}")
    return None


def has_integer_arithmetic(model: tarsia.Model) -> bool:
    ports = {tensor.index for tensor in model.inputs + model.outputs}
    return any(each.type_name in NARROW_TYPES for each in model.tensors if each.index not in ports)


def compare_outputs(
    path: Path, values: Arrays, ours: Contender, peer: ModuleType
) -> list[Difference]:
    @cache
    def variants() -> list[Arrays]:
        results = [peer.expected_outputs(path, [nudged(value) for value in values])]
        # Some models load only with the optimisations, and each peer has exceptions of its own.
        with suppress(Exception):
            results.append(peer.expected_outputs(path, values, is_optimized=False))
        return results

    def variants_of(position: int) -> Arrays:
        return [outputs[position] for outputs in variants()]

    session, is_quantized = ours.session, has_integer_arithmetic(ours.model)
    session.invoke()
    pairs = zip(session.outputs, peer.expected_outputs(path, values), strict=True)
    return [
        compare_output(
            port.name,
            session.output_buffer(position),
            expected,
            partial(variants_of, position),
            is_quantized=is_quantized if port.dtype.kind == "f" else port.quantization is not None,
        )
        for position, (port, expected) in enumerate(pairs)
    ]


def measure(request: Request, model: tarsia.Model, values: Arrays, report: Report) -> Verdict:
    path, threads = request.path, request.threads
    peer, runtime = load_peer(model), PEERS[model.format]
    report.peer_name, report.peer_version = runtime.title, peer.VERSION
    with tempfile.TemporaryDirectory(prefix="tarsia-") as folder:
        inputs = Path(folder, "inputs.npz")
        np.savez(inputs, *values)
        start = [sys.executable, "-m", "tarsia.versus.runtimes"]
        commands = [[*start, side, path, threads, inputs] for side in (OURS, model.format)]
        # This also brings the model and the libraries into the system's cache.
        our_failure, their_failure = map(failure_of, commands)
        if verdict := verdict_on_failures(our_failure, their_failure, runtime.title):
            return verdict
        starts = start_interleaved(commands, request.starts)
    ours = Contender(path, threads, values)
    report.outputs = compare_outputs(path, values, ours, peer)
    timings = time_interleaved([ours.run, peer.Peer(path, threads, values).run], request.duration)
    report.tarsia, report.peer = figures = [
        Figures(timing.median_ms, start.cold_start_ms, start.peak_bytes)
        for timing, start in zip(timings, starts, strict=True)
    ]
    on_noise = any(port.source == NOISE for port in report.inputs)
    return judge(report.outputs, *figures, on_noise=on_noise)


def list_inputs(request: Request, model: tarsia.Model, values: Arrays) -> list[Input]:
    names = [port.name for port in model.inputs]
    files, shapes = by_position(request.files, names), by_position(request.shapes, names)
    return [
        Input(
            port.name,
            describe(value),
            str(files.get(position, NOISE)),
            () if position in files or position in shapes else port.dynamic_axes,
        )
        for position, (port, value) in enumerate(zip(model.inputs, values, strict=True))
    ]


def is_refused(model: tarsia.Model, values: Arrays) -> bool:
    """A node may be unsupported only at the sizes that the file holds in place of real ones."""
    try:
        model.plan(shapes=dict(enumerate(value.shape for value in values)), free_shapes=True)
    except tarsia.Error as error:
        return isinstance(error, tarsia.UnsupportedError)
    return False


def compare(request: Request) -> Report:
    """Raises NoPeerError, or for a file or an input that is wrong, OSError or ValueError."""
    report = Report(str(request.path), request.threads, tarsia.__version__)
    try:
        model = tarsia.load(request.path)
        values = make_inputs(model.inputs, request.shapes, request.files)
    except tarsia.UnsupportedError as error:
        report.unsupported = [str(error)]
    else:
        report.inputs = list_inputs(request, model, values)
        report.unsupported = sorted(model.unsupported) if is_refused(model, values) else []
    if report.unsupported:
        report.verdict = Verdict("no", "Tarsia cannot run what is listed as unsupported.")
        return report
    report.verdict = verdict = measure(request, model, values, report)
    if report.tarsia is None and any(port.default_axes for port in report.inputs):
        report.verdict = Verdict("unknown", f"{verdict.reason}\nTry real sizes, with --shape.")
    return report
