"""Reports the spills and the use of the multipliers in the Arm kernels' inner loops.

It reads the objects of the aarch64 preset. Cycles come from llvm-mca's models, not from hardware.
"""

import argparse
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.arm_code import Instruction, Loop, disassemble, multiplying_loops

BUILD = Path(__file__).resolve().parents[1] / "build" / "aarch64"
PASSES = 100
# At the edge of an image a loop tests each column of its tile, which has at least this many.
EDGE_BRANCHES = 6

NEON_CORES = ("cortex-a53", "neoverse-n1")
DOTPROD_CORES = ("cortex-a55", "neoverse-n1")
I8MM_CORES = ("neoverse-n2", "neoverse-v1")
CORES = ("cortex-a53", "cortex-a55", "neoverse-n1", "neoverse-n2", "neoverse-v1")


@dataclass(frozen=True)
class Source:
    isa: str
    path: str
    cores: tuple[str, ...]

    def loops(self, build: Path = BUILD) -> list[Loop]:
        objects = build / "CMakeFiles" / f"tarsia_{self.isa}.dir" / "src/backends/cpu/kernels"
        return multiplying_loops(disassemble(objects / f"{self.path}.o"))


FLOAT_GEMM = Source("neon", "common/float_gemm.c", NEON_CORES)
NEON_GEMM = Source("neon", "neon/integer_gemm.c", NEON_CORES)
DOTPROD_GEMM = Source("dotprod", "neon/integer_gemm.c", DOTPROD_CORES)
I8MM_GEMM = Source("i8mm", "i8mm/integer_gemm.c", I8MM_CORES)
DEPTHWISE = Source("neon", "common/depthwise.c", NEON_CORES)
NEON_DEPTHWISE = Source("neon", "neon/byte_depthwise.c", NEON_CORES)
DOTPROD_DEPTHWISE = Source("dotprod", "neon/byte_depthwise.c", DOTPROD_CORES)
BACKWARD = Source("neon", "common/backward.c", NEON_CORES)
GEMMS = (FLOAT_GEMM, NEON_GEMM, DOTPROD_GEMM, I8MM_GEMM)
SOURCES = (*GEMMS, DEPTHWISE, NEON_DEPTHWISE, DOTPROD_DEPTHWISE, BACKWARD)


@dataclass(frozen=True)
class Kernel:
    """The shortest loop of a function with so many multiplies: that for a stride of 1."""

    label: str
    source: Source
    function: str
    multiplies: int
    is_edge: bool = False

    def loop(self, build: Path = BUILD) -> Loop:
        loops = [
            loop
            for loop in self.source.loops(build)
            if loop.function.split(".")[0] == self.function
            and loop.multiplies == self.multiplies
            and (loop.branches >= EDGE_BRANCHES) == self.is_edge
        ]
        if not loops:
            raise LookupError(f"{self.function} has no loop for '{self.label}'")
        return min(loops, key=lambda loop: len(loop.path))


KERNELS = (
    Kernel("float GEMM", FLOAT_GEMM, "multiply_four_vectors", 80),
    Kernel("8-bit GEMM", NEON_GEMM, "multiply_four_vectors", 160),
    Kernel("8-bit GEMM", DOTPROD_GEMM, "multiply_four_vectors", 80),
    Kernel("8-bit GEMM", I8MM_GEMM, "multiply_four_vectors", 24),
    Kernel("float depthwise 3x3", DEPTHWISE, "convolve_floats", 24),
    Kernel("the same at an edge", DEPTHWISE, "convolve_floats", 24, is_edge=True),
    Kernel("float depthwise 5x5", DEPTHWISE, "convolve_floats", 40),
    Kernel("8-bit depthwise 3x3", NEON_DEPTHWISE, "convolve_3x3", 48),
    Kernel("the same at an edge", NEON_DEPTHWISE, "convolve_3x3", 48, is_edge=True),
    Kernel("8-bit depthwise 5x5", NEON_DEPTHWISE, "convolve_5x5", 80),
    Kernel("8-bit depthwise 3x3", DOTPROD_DEPTHWISE, "convolve_3x3", 48),
    Kernel("the same at an edge", DOTPROD_DEPTHWISE, "convolve_3x3", 48, is_edge=True),
    Kernel("8-bit depthwise 5x5", DOTPROD_DEPTHWISE, "convolve_5x5", 40),
    Kernel("filter gradient", BACKWARD, "multiply_four_vectors", 20),
    Kernel("depthwise input gradient 3x3", DEPTHWISE, "convolve_plain", 24),
    Kernel("depthwise filter gradient 3x3", BACKWARD, "correlate", 24),
)


def assembly(instructions: Sequence[Instruction]) -> str:
    """llvm-mca follows no jumps, so any label will do for an address."""
    lines = ["top:"]
    for instruction in instructions:
        has_address = instruction.target is not None or instruction.mnemonic == "adrp"
        operands = instruction.operands
        operands = re.sub(r"\w+$", "top", operands) if has_address else operands
        lines.append(f"{instruction.mnemonic} {operands}")
    return "\n".join(lines) + "\n"


def simulate(program: str, core: str, instructions: Sequence[Instruction], figure: str) -> float:
    command = [program, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={PASSES}"]
    report = subprocess.run(
        command, input=assembly(instructions), stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    return float(report.split(f"{figure}:")[1].split()[0])


def share_of_limit(program: str, core: str, loop: Loop) -> float:
    """The cycles that the multipliers need for the loop's multiplies, over those of the loop."""
    multiplies = [instruction for instruction in loop.path if instruction.multiplies]
    limit = simulate(program, core, multiplies, "Block RThroughput")
    return limit / (simulate(program, core, loop.path, "Total Cycles") / PASSES)


def print_table(program: str, rows: Sequence[tuple[str, Source, Loop]]) -> None:
    cores = [core.split("-")[1].upper() for core in CORES]
    headings = ["Loop", "Set", "Multiplies", "Instructions", "Spills", "Reloads", *cores]
    print(f"| {' | '.join(headings)} |\n|---|---|{'--:|' * (len(headings) - 2)}")
    for label, source, loop in rows:
        counts = [loop.multiplies, len(loop.path), len(loop.spills), len(loop.reloads)]
        shares = [
            f"{share_of_limit(program, core, loop):.0%}" if core in source.cores else ""
            for core in CORES
        ]
        print(f"| {' | '.join([label, source.isa, *map(str, counts), *shares])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every loop, not only the main ones")
    parser.add_argument("--build", type=Path, default=BUILD, help="the folder of the cross build")
    parser.add_argument(
        "--llvm-mca", default="llvm-mca-19", help="old versions lack models of the Neoverse cores"
    )
    options = parser.parse_args()
    if options.all:
        rows = [
            (f"{Path(source.path).stem} {loop.function}", source, loop)
            for source in SOURCES
            for loop in source.loops(options.build)
        ]
    else:
        rows = [(kernel.label, kernel.source, kernel.loop(options.build)) for kernel in KERNELS]
    print_table(options.llvm_mca, rows)


if __name__ == "__main__":
    main()
