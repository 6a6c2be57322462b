"""Memory plans: a model's, and the planner alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from tarsia import _core
from tarsia._drawing import draw
from tarsia.options import size_of

if TYPE_CHECKING:
    from tarsia._core import RawPlan


class Buffer(NamedTuple):
    """Bytes that are in use from `begin` up to but not including `end`."""

    bytes: int
    begin: int
    end: int
    name: str = ""
    offset: int | None = None  # in a problem, it pins the buffer
    alignment: int = 1


@dataclass(frozen=True)
class Memory:
    """As tarsia_memory in C: `total_bytes` is the sum of the six before it."""

    arena_bytes: int
    io_bytes: int
    state_bytes: int
    weight_bytes: int
    bookkeeping_bytes: int
    loading_bytes: int
    total_bytes: int
    lower_bound_bytes: int  # no placement of the same buffers has a smaller arena
    layerwise_bound_bytes: int  # what the file's nodes need in order, with none in place
    optimal: bool
    uses_pool: bool  # some shapes depend on data, and their tensors come on top


@dataclass(frozen=True)
class Step:
    operator: str
    backend: str
    kernel: str
    macs: int
    group: int


@dataclass(frozen=True)
class Plan:
    """A model's steps, and its arena's buffers, whose times are numbers of steps."""

    memory: Memory
    steps: tuple[Step, ...] = field(repr=False)
    buffers: tuple[Buffer, ...] = field(repr=False)
    threads: int
    isa: str

    def svg(self) -> str:
        return draw(self.buffers, self.memory.arena_bytes, self.memory.lower_bound_bytes)

    _repr_html_ = svg


@dataclass(frozen=True)
class BufferPlan:
    """The buffers of a problem, in order, each with its offset."""

    buffers: tuple[Buffer, ...] = field(repr=False)
    arena_bytes: int
    lower_bound_bytes: int
    optimal: bool
    solver: str

    @property
    def offsets(self) -> tuple[int, ...]:
        return tuple(buffer.offset or 0 for buffer in self.buffers)

    def svg(self) -> str:
        return draw(self.buffers, self.arena_bytes, self.lower_bound_bytes)

    _repr_html_ = svg


def plan_of(raw: RawPlan) -> Plan:
    memory, steps, buffers, threads, isa = raw
    return Plan(
        Memory(*memory),
        tuple(Step(*step) for step in steps),
        tuple(Buffer(*buffer) for buffer in buffers),
        threads,
        isa,
    )


def plan_buffers(
    buffers: Iterable[Buffer | tuple[int, int, int]],
    *,
    alignment: int = 1,
    solver: str | None = None,
    capacity: int = 0,
    effort: int = 0,
    time_limit: float = 0,
) -> BufferPlan:
    """Gives offsets in one arena, so that no two buffers that are in use at once share a byte.

    The search ends at the first plan within `capacity`, if there is one, and gives the best that it
    has found even if that is larger. docs/planner.md describes the solvers and their effort.
    """
    given = [Buffer(*buffer) for buffer in buffers]
    raw = tuple(
        (
            size_of(buffer.bytes, "a size"),
            size_of(buffer.begin, "a time"),
            size_of(buffer.end, "a time"),
            buffer.name or None,
            size_of(buffer.alignment, "an alignment"),
            -1 if buffer.offset is None else size_of(buffer.offset, "an offset"),
        )
        for buffer in given
    )
    offsets, arena_bytes, bound, optimal, method = _core.plan_buffers(
        raw,
        size_of(alignment, "an alignment"),
        solver,
        size_of(capacity, "a capacity"),
        size_of(effort, "an effort"),
        time_limit,
    )
    placed = (each._replace(offset=offset) for each, offset in zip(given, offsets, strict=True))
    return BufferPlan(tuple(placed), arena_bytes, bound, optimal, method)
