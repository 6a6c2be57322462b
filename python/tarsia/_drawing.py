"""Draws an arena as SVG, with time running to the right and offsets upwards."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tarsia._text import printable

if TYPE_CHECKING:
    from tarsia.plans import Buffer

_WIDTH, _HEIGHT = 720, 320
_MARGIN = 22  # for a line of text
_LETTER_WIDTH, _LETTER_HEIGHT = 6.1, 12
_COLORS = ("#8ecae6", "#ffd166", "#a7d7a0", "#f4a6a0", "#c9b6e4", "#f9c49a")


def draw(buffers: Sequence[Buffer], arena_bytes: int, bound_bytes: int) -> str:
    start = min((buffer.begin for buffer in buffers), default=0)
    end = max((buffer.end for buffer in buffers), default=0)
    across, up = _WIDTH / max(end - start, 1), _HEIGHT / max(arena_bytes, 1)
    floor = _MARGIN + _HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {floor + _MARGIN}" '
        f'width="{_WIDTH}" style="max-width:100%" font-family="monospace" font-size="10" '
        'fill="currentColor" role="img">',
        f'<text y="14" font-size="12">An arena of {arena_bytes:,} bytes for {len(buffers):,} '
        f"buffers; the lower bound is {bound_bytes:,}</text>",
        f'<rect y="{_MARGIN}" width="{_WIDTH}" height="{_HEIGHT}" fill-opacity="0.06"/>',
        f'<text y="{floor + 14}">time {start}</text>',
        f'<text x="{_WIDTH}" y="{floor + 14}" text-anchor="end">{end}</text>',
    ]
    for index, buffer in enumerate(buffers):
        offset = buffer.offset or 0
        x, y = (buffer.begin - start) * across, floor - (offset + buffer.bytes) * up
        width, height = (buffer.end - buffer.begin) * across, buffer.bytes * up
        name = buffer.name or f"buffer {index}"
        parts.append(
            f'<rect x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}" '
            f'fill="{_COLORS[index % len(_COLORS)]}" stroke="#333" stroke-width="0.4">'
            f"<title>{_as_text(name)}: {buffer.bytes:,} bytes at {offset:,}</title></rect>"
        )
        letters = int(width / _LETTER_WIDTH) - 1
        if height >= _LETTER_HEIGHT and letters >= 4:
            # Converters' names differ at the end.
            label = name if len(name) <= letters else "…" + name[1 - letters :]
            parts.append(
                f'<text x="{x + 3:.2f}" y="{y + 10:.2f}" fill="#111" pointer-events="none">'
                f"{_as_text(label)}</text>"
            )
    return "".join([*parts, "</svg>"])


def _as_text(name: str) -> str:
    return html.escape(printable(name))
