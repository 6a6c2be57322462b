"""The inner loops of the cross-compiled Arm kernels keep their values in registers."""

import pytest

from bench.arm_code import multiplying_loops
from bench.arm_loops import GEMMS, KERNELS, SOURCES

# Two nested loops. The inner one has a part out of line, and a way round its second multiply.
LISTING = """
0000000000000000 <kernel>:
   0:  str  q8, [sp, #16]
   4:  ldr  x4, [sp, #8]
   8:  fmla  v0.4s, v1.4s, v2.4s
   c:  tbz  w3, #0, 28 <kernel+0x28>
  10:  fmla  v3.4s, v1.4s, v2.4s
  14:  subs  x0, x0, #0x1
  18:  b.ne  4 <kernel+0x4>  // b.any
  1c:  ldr  q9, [sp, #32]
  20:  cbnz  x1, 0 <kernel>
  24:  ret
  28:  {cold}
  2c:  b  14 <kernel+0x14>
"""


@pytest.mark.parametrize(
    ("cold", "spills", "reloads"),
    [
        ("ldr q3, [x5]", 0, 1),
        ("ldp x5, x6, [sp, #64]", 0, 2),
        ("ldr q3, [sp, #48]", 1, 1),
        ("str x5, [sp, #48]", 1, 1),
        ("add x5, sp, #0x200", 1, 1),
    ],
)
def test_finds_the_inner_loop_and_what_it_keeps_on_the_stack(cold, spills, reloads):
    (loop,) = multiplying_loops(LISTING.format(cold=cold))
    assert [one.address for one in loop.path] == [0x4, 0x8, 0xC, 0x10, 0x14, 0x18]
    assert (loop.multiplies, len(loop.spills), len(loop.reloads)) == (2, spills, reloads)


@pytest.mark.aarch64
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: f"{source.isa} {source.path}")
def test_no_loop_spills(source):
    loops = source.loops()
    assert loops
    assert [(loop.function, loop.spills) for loop in loops if loop.spills] == []
    if source in GEMMS:
        assert [(loop.function, loop.reloads) for loop in loops if loop.reloads] == []


@pytest.mark.aarch64
def test_every_loop_of_the_report_exists():
    for kernel in KERNELS:
        kernel.loop()
