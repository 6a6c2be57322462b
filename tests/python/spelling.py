"""Spells out float formulas as nodes, for the tests of the passes that recognise them."""

import numpy as np
from model_builder import Node, Tensor, constant, indices, variable

# Where each layout has the heads, the tokens and the depth among the last three axes.
HTD, THD, HDT = (0, 1, 2), (1, 0, 2), (0, 2, 1)


class Speller:
    """A call adds a node. Numbers become constants, and sums and products take either order."""

    def __init__(self, draw):
        self.draw, self.nodes = draw, []

    def __call__(self, operator, *inputs, **options):
        inputs = [x if isinstance(x, Tensor) else constant(np.array(x, np.float32)) for x in inputs]
        if operator in ("ADD", "MUL") and self.draw.chance(0.5):
            inputs.reverse()
        self.nodes.append(Node(operator, inputs, Tensor(np.float32), options))
        return self.nodes[-1].output


class Attention(Speller):
    """Draws sizes, and spells out the steps."""

    def __init__(self, draw, queries=None, keys=None):
        super().__init__(draw)
        self.heads = draw.choice([(3,), (1, 2), (2, 3), (2, 2, 2)])
        self.queries = queries or draw.choice([16, 17, 33, 64, 70, 130])
        self.keys = keys or draw.choice([1, 5, 16, 95, 96, 97, 200])
        self.depth, self.value_depth = draw.channels(), draw.channels()

    def shared_heads(self):
        return tuple(self.draw.choice([1, size, size]) for size in self.heads)

    def operand(self, shape, wanted):
        """An input in any layout, which is transposed to the wanted one."""
        stored = self.draw.choice([HTD, THD, HDT])
        first = len(shape) - 3
        values = self.draw.values(np.float32, shape) / 3
        tensor = variable(values.transpose(*range(first), *(first + axis for axis in stored)))
        if stored == wanted:
            return tensor
        order = [*range(first), *(first + stored.index(axis) for axis in wanted)]
        return self("TRANSPOSE", tensor, indices(order))

    def scaled(self, tensor, factor):
        if self.draw.chance(0.5):
            return self("MUL", tensor, factor)
        return self("DIV", tensor, 1 / factor)

    def scores(self):
        adjoins_left, adjoins_right = self.draw.chance(0.2), self.draw.chance(0.5)
        operands = [
            self.operand((*self.heads, self.queries, self.depth), HDT if adjoins_left else HTD),
            self.operand(
                (*self.shared_heads(), self.keys, self.depth), HTD if adjoins_right else HDT
            ),
        ]
        operands = [self.scaled(x, 0.8) if self.draw.chance(0.3) else x for x in operands]
        scores = self("BATCH_MATMUL", *operands, adjX=adjoins_left, adjY=adjoins_right)
        return self.scaled(scores, self.draw.choice([1, -1]) / np.sqrt(self.depth))

    def beside_scores(self, dtype):
        shape = (*self.shared_heads(), self.draw.choice([1, self.queries, self.queries]), self.keys)
        values = self.draw.values(dtype, shape[self.draw.choice([0, 0, 1, -2, -1]) :])
        return self.draw.choice([constant, variable])(values)

    def biased(self, scores):
        return self("ADD", scores, self.beside_scores(np.float32))

    def masked(self, scores):
        branches = [scores, self.draw.choice([np.finfo(np.float32).min, -1e4, 0.5])]
        if self.draw.chance(0.5):
            branches.reverse()
        return self("SELECT_V2", self.beside_scores(bool), *branches)

    def mix(self, weights, adjoins_left=False):
        adjoins = self.draw.chance(0.3)
        shape = (*self.shared_heads(), self.keys, self.value_depth)
        values = self.operand(shape, HDT if adjoins else HTD)
        self("BATCH_MATMUL", weights, values, adjX=adjoins_left, adjY=adjoins)

    def finish(self, scores, beta=1):
        self.mix(self("SOFTMAX", scores, beta=beta))
