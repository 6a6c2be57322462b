"""What is measured: one model on each runtime, LiteRT's fallback, and the core's limit."""

import ctypes
from collections import Counter
from dataclasses import dataclass, field

from tarsia.versus.litert_peer import open_interpreter
from tarsia.versus.timing import Timing, time_interleaved

from bench import litert, openvino_peer
from bench.libtarsia import CoreLimit, Options, Session, UnsupportedError
from bench.speed_set import Model

# Most integer classifiers end in a pooling and a softmax that XNNPACK declines, at no real cost.
# A fallback counts as slow when it takes this share of LiteRT's one-thread time.
SLOW_FALLBACK_SHARE = 0.05
# In a mean, so that one model on which a peer does badly cannot carry it.
RATIO_CAP = 3


@dataclass(frozen=True)
class Settings:
    library: ctypes.CDLL
    threads: list[int]
    isa: str | None
    duration: float
    with_openvino: bool


@dataclass(frozen=True)
class Fallback:
    operators: dict[str, int]  # how many nodes of each run outside XNNPACK
    time_share: float

    @property
    def slow(self) -> bool:
        return self.time_share >= SLOW_FALLBACK_SHARE


@dataclass(frozen=True)
class Comparison:
    isa: str
    tarsia: Timing
    litert: Timing
    working_set_bytes: int
    openvino: Timing | None = None

    @property
    def ratio(self) -> float:
        return self.litert.median_ms / self.tarsia.median_ms

    @property
    def openvino_ratio(self) -> float | None:
        return self.openvino.median_ms / self.tarsia.median_ms if self.openvino else None

    @property
    def ratio_of_minima(self) -> float:
        return self.litert.min_ms / self.tarsia.min_ms


@dataclass
class Result:
    model: Model
    arithmetic: str  # "float32" or "int8"
    fallback: Fallback
    comparisons: dict[int, Comparison] = field(default_factory=dict)  # by thread count
    unsupported: str | None = None  # why Tarsia cannot run the model

    def gmacs_per_second(self, threads: int) -> float:
        return self.model.macs / self.comparisons[threads].tarsia.median_ms / 1e6


def measure_limits(library: ctypes.CDLL, isa: str | None) -> dict[str, float]:
    """One core's GMAC/s by kind of arithmetic: the best of a few tries."""
    tries = [CoreLimit() for _ in range(10)]
    for limit in tries:
        library.tarsia_measure_core_limit(isa.encode() if isa else None, ctypes.byref(limit), None)
    return {kind: max(getattr(limit, kind) for limit in tries) for kind in ("float32", "int8")}


def describe(model: Model) -> Result:
    """Finds out how LiteRT runs the model."""
    whole = open_interpreter(model.path, threads=1)
    nodes = litert.nodes_outside_xnnpack(whole)
    share = 0.0
    if nodes:
        litert.fill_inputs(whole)
        part = litert.open_fallback(model.path, list(nodes))
        part_time, whole_time = time_interleaved([part.invoke, whole.invoke], duration=0)
        share = part_time.min_ms / whole_time.min_ms
    arithmetic = "int8" if litert.has_integer_arithmetic(whole) else "float32"
    return Result(model, arithmetic, Fallback(dict(Counter(nodes.values())), share))


def compare(model: Model, threads: int, settings: Settings) -> Comparison:
    options = Options(threads=threads, isa=settings.isa.encode() if settings.isa else None)
    with Session(settings.library, model.path, options) as session:
        interpreter = open_interpreter(model.path, threads)
        values = litert.fill_inputs(interpreter)
        session.set_inputs(values)
        third = (
            openvino_peer.open_request(model.path, threads, values)
            if settings.with_openvino
            else None
        )
        contenders = [session.run, interpreter.invoke, *([third] if third else [])]
        ours, theirs, *others = time_interleaved(contenders, settings.duration)
        return Comparison(session.isa, ours, theirs, session.working_set_bytes, *others)


def measure(model: Model, settings: Settings) -> Result:
    result = describe(model)
    try:
        for threads in settings.threads:
            result.comparisons[threads] = compare(model, threads, settings)
    except UnsupportedError as error:
        result.unsupported = str(error)
    return result
