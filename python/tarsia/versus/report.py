"""What a comparison found, its verdict, and the text for both."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tarsia.versus.agreement import Difference

MIB = 2**20
NOISE = "noise"
# Figures within this factor of each other count as equal.
MARGIN = 1.1
# So do peaks this close, as a process's own varies by about as much.
MEMORY_MARGIN_BYTES = MIB


@dataclass(frozen=True)
class Input:
    name: str
    form: str  # type and shape
    source: str  # a file, or NOISE
    default_axes: tuple[int, ...]  # dynamic ones that were given no size


@dataclass(frozen=True)
class Figures:
    latency_ms: float
    cold_start_ms: float
    peak_bytes: int


@dataclass(frozen=True)
class Verdict:
    answer: str  # "yes", "no", "depends" or "unknown"
    reason: str


@dataclass
class Report:
    model: str
    threads: int
    tarsia_version: str
    peer_name: str | None = None
    peer_version: str | None = None
    inputs: list[Input] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    outputs: list[Difference] = field(default_factory=list)
    tarsia: Figures | None = None
    peer: Figures | None = None
    verdict: Verdict | None = None


def weigh(ours: Figures, theirs: Figures) -> tuple[list[str], list[str]]:
    """What Tarsia gains, and what it loses."""
    pairs = [
        (ours.latency_ms, theirs.latency_ms, "runs faster", "runs more slowly"),
        (ours.cold_start_ms, theirs.cold_start_ms, "starts sooner", "starts later"),
    ]
    if abs(ours.peak_bytes - theirs.peak_bytes) > MEMORY_MARGIN_BYTES:
        pairs.append((ours.peak_bytes, theirs.peak_bytes, "takes less memory", "takes more memory"))
    gains = [gain for our, their, gain, _ in pairs if MARGIN * our < their]
    losses = [loss for our, their, _, loss in pairs if our > MARGIN * their]
    return gains, losses


def listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def judge(
    outputs: list[Difference], ours: Figures, theirs: Figures, *, on_noise: bool = False
) -> Verdict:
    if differing := [f"'{output.name}'" for output in outputs if not output.agrees]:
        reason = f"Rounding does not explain the difference in {listed(differing)}."
        if on_noise:
            return Verdict(
                "unknown", f"{reason} Noise may magnify it: give real inputs by --input."
            )
        return Verdict("no", reason)
    gains, losses = weigh(ours, theirs)
    if gains and losses:
        return Verdict("depends", f"Outputs agree. Tarsia {listed(gains)}, but {listed(losses)}.")
    if gains or losses:
        return Verdict("yes" if gains else "no", f"Outputs agree. Tarsia {listed(gains + losses)}.")
    return Verdict("depends", "Outputs agree, and speed and memory are about the same.")


def input_line(port: Input) -> str:
    hint = f"; --shape sets the axes {list(port.default_axes)}"
    return f"Input {port.name}: {port.form}, {port.source}{hint if port.default_axes else ''}"


def output_line(output: Difference) -> str:
    if output.found != output.expected:
        text = f"expected {output.expected}, found {output.found}"
    elif output.largest_difference is None:
        text = f"{output.found}, with NaNs or infinities in other places"
    else:
        text = f"{output.found}, off by up to {output.largest_difference:.3g}"
        text += f" in values up to {output.largest_value:.3g}"
    return f"Output {output.name}: {text}: {'agrees' if output.agrees else 'DIFFERS'}"


def table(ours: Figures, theirs: Figures, peer: str) -> Iterator[str]:
    yield f"{'':17}{'Tarsia':>11}{peer:>14}"
    yield f"{'latency, ms':17}{ours.latency_ms:11.4f}{theirs.latency_ms:14.4f}"
    yield f"{'cold start, ms':17}{ours.cold_start_ms:11.2f}{theirs.cold_start_ms:14.2f}"
    yield f"{'peak memory, MiB':17}{ours.peak_bytes / MIB:11.1f}{theirs.peak_bytes / MIB:14.1f}"


def lines(report: Report) -> Iterator[str]:
    peer = f" beside {report.peer_name} {report.peer_version}" if report.peer_version else ""
    threads = "1 thread" if report.threads == 1 else f"{report.threads} threads"
    yield f"{report.model}: Tarsia {report.tarsia_version}{peer}, on {threads}"
    yield ""
    yield from map(input_line, report.inputs)
    yield from (f"Unsupported: {text}" for text in report.unsupported)
    yield from map(output_line, report.outputs)
    if report.tarsia and report.peer:
        yield ""
        yield from table(report.tarsia, report.peer, str(report.peer_name))
    if report.verdict:
        yield ""
        yield f"Should you switch? {report.verdict.answer.capitalize()}. {report.verdict.reason}"
