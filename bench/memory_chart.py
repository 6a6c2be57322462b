"""Draws one model's arena under three settings, to one scale, as an SVG picture."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import tarsia
from tarsia.options import Options

from bench.chart import COLOURS, text

PANEL_WIDTH = 220
PANEL_HEIGHT = 200
GAP = 20
TOP = 30
SETTINGS: dict[str, Options] = {
    "layer by layer": {"fusion": "none"},
    "by default": {},
    "with --memory min": {"memory": "min"},
}


def draw_panel(plan: tarsia.Plan, left: float, pixels_per_byte: float) -> list[str]:
    top = TOP + PANEL_HEIGHT - plan.memory.arena_bytes * pixels_per_byte
    step_width = PANEL_WIDTH / len(plan.steps)

    def box(begin: int, end: int, offset: int, size: int, style: str) -> str:
        return (
            f'<rect x="{left + begin * step_width:.1f}" width="{(end - begin) * step_width:.1f}"'
            f' y="{top + offset * pixels_per_byte:.1f}"'
            f' height="{size * pixels_per_byte:.1f}" {style}/>'
        )

    parts = [box(0, len(plan.steps), 0, plan.memory.arena_bytes, 'fill="#eee"')]
    for number, buffer in enumerate(plan.buffers):
        colour = f'fill="{COLOURS[number % len(COLOURS)]}"'
        parts.append(box(buffer.begin, buffer.end, buffer.offset or 0, buffer.bytes, colour))
    return parts


def draw(name: str, plans: Sequence[tarsia.Plan]) -> str:
    pixels_per_byte = PANEL_HEIGHT / max(1, *(plan.memory.arena_bytes for plan in plans))
    width, height = GAP + len(plans) * (PANEL_WIDTH + GAP), TOP + PANEL_HEIGHT + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(
            GAP, 18, f"The arena of {name}. A box is a buffer: steps run right, and offsets down."
        ),
    ]
    for number, (setting, plan) in enumerate(zip(SETTINGS, plans, strict=True)):
        left = GAP + number * (PANEL_WIDTH + GAP)
        caption = f"{plan.memory.arena_bytes / 1024:,.0f} KiB {setting}"
        parts += draw_panel(plan, left, pixels_per_byte)
        parts.append(text(left + PANEL_WIDTH / 2, height - 10, caption, "middle"))
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.memory_chart", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    model = tarsia.load(arguments.model, threads=1)
    plans = [model.plan(**options) for options in SETTINGS.values()]
    arguments.picture.write_text(draw(arguments.model.stem, plans))


if __name__ == "__main__":
    main()
