"""Finds the innermost loops that multiply in an AArch64 object file."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

OBJDUMP = "aarch64-linux-gnu-objdump"
MULTIPLIES = frozenset({"fmla", "smlal", "smlal2", "sdot", "smmla"})
JUMPS = re.compile(r"b|b\.\w+|cbn?z|tbn?z")
ENDS = frozenset({"b", "br", "ret"})


@dataclass(frozen=True)
class Instruction:
    address: int
    mnemonic: str
    operands: str

    @property
    def multiplies(self) -> bool:
        return self.mnemonic in MULTIPLIES

    @property
    def target(self) -> int | None:
        if not JUMPS.fullmatch(self.mnemonic):
            return None
        return int(self.operands.split()[-1], 16)

    @property
    def uses_stack(self) -> bool:
        return re.search(r"\bsp\b", self.operands) is not None

    @property
    def reloads(self) -> bool:
        """Whether it reads general registers from the stack."""
        return self.uses_stack and self.mnemonic.startswith("ld") and self.operands[0] in "wx"


@dataclass(frozen=True)
class Loop:
    function: str
    body: tuple[Instruction, ...]
    # The way through the body that multiplies most, as for a tile inside the image.
    path: tuple[Instruction, ...]

    @property
    def multiplies(self) -> int:
        return sum(instruction.multiplies for instruction in self.path)

    @property
    def branches(self) -> int:
        return sum(instruction.target is not None for instruction in self.path)

    @property
    def spills(self) -> list[Instruction]:
        """Stores to the stack, loads of vectors from it, and any other use of its address."""
        return [one for one in self.body if one.uses_stack and not one.reloads]

    @property
    def reloads(self) -> list[Instruction]:
        """With no spills, these are of values that the loop never changes, such as strides."""
        return [one for one in self.body if one.reloads]


Graph = dict[int, list[int]]


def parse(listing: str) -> dict[str, list[Instruction]]:
    functions: dict[str, list[Instruction]] = {}
    for line in listing.splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.+)>:", line):
            code = functions.setdefault(heading[1], [])
        elif found := re.match(r"\s+([0-9a-f]+):\s+(\S+)\s*(.*)", line):
            operands = re.split(r"<|//", found[3])[0].strip()
            code.append(Instruction(int(found[1], 16), found[2], operands))
    return functions


def successors_of(code: list[Instruction]) -> Graph:
    """By the instructions' numbers. A jump to the function's start is an unlinked tail call."""
    numbers = {instruction.address: number for number, instruction in enumerate(code)}
    graph: Graph = {}
    for number, instruction in enumerate(code):
        falls_through = instruction.mnemonic not in ENDS and number + 1 < len(code)
        graph[number] = [number + 1] if falls_through else []
        if instruction.target is not None and numbers.get(instruction.target, 0) != 0:
            graph[number].append(numbers[instruction.target])
    return graph


def finishing_order(graph: Graph, nodes: set[int]) -> list[int]:
    """Depth first: but for the edges that close cycles, a node comes after its successors."""
    order: list[int] = []
    unseen = set(nodes)
    for root in sorted(nodes):
        stack = [root] if root in unseen else []
        unseen.discard(root)
        while stack:
            following = next((node for node in graph[stack[-1]] if node in unseen), None)
            if following is None:
                order.append(stack.pop())
            else:
                unseen.remove(following)
                stack.append(following)
    return order


def cycles_among(graph: Graph, predecessors: Graph, nodes: set[int]) -> list[set[int]]:
    """The strongly connected components of more than one node, by Kosaraju's method."""
    unseen = set(nodes)
    components = []
    for root in reversed(finishing_order(graph, nodes)):
        component: set[int] = set()
        stack = [root]
        while stack:
            node = stack.pop()
            if node in unseen:
                unseen.remove(node)
                component.add(node)
                stack.extend(predecessors[node])
        components.append(component)
    return [component for component in components if len(component) > 1]


def innermost(graph: Graph, predecessors: Graph, nodes: set[int]) -> list[tuple[int, set[int]]]:
    """Each loop's head and body. A loop is innermost if no cycle is left without its head."""
    loops = []
    for body in cycles_among(graph, predecessors, nodes):
        entries = (node for node in body if not body.issuperset(predecessors[node]))
        head = min(entries, default=min(body))
        loops += innermost(graph, predecessors, body - {head}) or [(head, body)]
    return loops


def busiest_path(code: list[Instruction], graph: Graph, head: int, body: set[int]) -> list[int]:
    """From the head back to it, with the most multiplies, and then the most loads and stores."""
    best: dict[int, tuple[int, int, int, list[int]]] = {head: (0, 0, 0, [])}
    for node in [*finishing_order(graph, body - {head}), head]:
        multiplies, accesses, brevity, path = max(best[to] for to in graph[node] if to in best)
        is_access = code[node].mnemonic.startswith(("ld", "st"))
        multiplies += code[node].multiplies
        best[node] = (multiplies, accesses + is_access, brevity - 1, [node, *path])
    return best[head][-1]


def loops_of(function: str, code: list[Instruction]) -> list[Loop]:
    graph = successors_of(code)
    predecessors: Graph = {node: [] for node in graph}
    for node, successors in graph.items():
        for successor in successors:
            predecessors[successor].append(node)
    return [
        Loop(
            function,
            tuple(code[node] for node in sorted(body)),
            tuple(code[node] for node in busiest_path(code, graph, head, body)),
        )
        for head, body in innermost(graph, predecessors, set(graph))
    ]


def multiplying_loops(listing: str) -> list[Loop]:
    loops = [loop for name, code in parse(listing).items() for loop in loops_of(name, code)]
    return [loop for loop in loops if loop.multiplies != 0]


def disassemble(path: Path) -> str:
    command = [OBJDUMP, "--disassemble", "--no-show-raw-insn", str(path)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
