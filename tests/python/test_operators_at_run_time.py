"""Moving operators whose shapes and indices arrive with each run of one session."""

import numpy as np
import pytest
from model_builder import (
    Node,
    Tensor,
    build_model,
    indices,
    model_inputs,
    variable,
)
from oracle import assert_close, litert_outputs
from random_cases import supplied
from session import Session

from bench.libtarsia import TarsiaError


def counting(*shape):
    return variable(np.arange(np.prod(shape), dtype=np.float32).reshape(shape))


def node(operator, *inputs, outputs=("float32",), **options):
    first, *further = map(Tensor, outputs)
    return Node(operator, list(inputs), first, options, further)


IMAGE = counting(1, 6, 6, 2)
MATRIX = counting(4, 6)
ONE = supplied(1, np.float32)
BOXES = supplied([[0, row, 1, row + 1] for row in (0, 0.1, 2, 4, 6)], np.float32)
LIMITS = [supplied(0.5, np.float32), supplied(0.5, np.float32)]

# Each gives a node for a number from 1 to 3, whose inputs' values differ but not their shapes.
SHAPED_BY_VALUES = [
    lambda n: node(
        "BATCH_TO_SPACE_ND", counting(4, 3, 3, 1), supplied([2, 2]), supplied([[0, n], [1, 0]])
    ),
    lambda n: node("BROADCAST_TO", counting(1, 3), supplied([n, 3])),
    lambda n: node("FILL", supplied([n, 2]), ONE),
    lambda n: node("MIRROR_PAD", MATRIX, supplied([[n, 0], [1, n]])),
    lambda n: node(
        "NON_MAX_SUPPRESSION_V4", BOXES, counting(5), supplied(n), *LIMITS, outputs=["int32"] * 2
    ),
    lambda n: node("ONE_HOT", supplied([0, 2, 1]), supplied(n), ONE, supplied(0, np.float32)),
    lambda n: node("PAD", MATRIX, supplied([[n, 0], [1, n]])),
    lambda n: node("RANGE", supplied(0), supplied(9), supplied(n), outputs=["int32"]),
    lambda n: node("RESHAPE", MATRIX, supplied([n, -1])),
    lambda n: node("RESIZE_BILINEAR", IMAGE, supplied([4 * n, n])),
    lambda n: node("RESIZE_NEAREST_NEIGHBOR", IMAGE, supplied([4 * n, n])),
    lambda n: node("SCATTER_ND", supplied([[n], [0]]), counting(2, 3), supplied([n + 1, 3])),
    lambda n: node("SEGMENT_SUM", MATRIX, supplied(np.minimum(range(4), n))),
    lambda n: node("SLICE", MATRIX, supplied([n, 1]), supplied([-1, n])),
    lambda n: node("SPACE_TO_BATCH_ND", IMAGE, supplied([n, 2]), supplied([[0, 0], [1, 1]])),
    lambda n: node("SPARSE_TO_DENSE", supplied([0, n]), supplied([n + 2]), counting(2), ONE),
    lambda n: node(
        "SPLIT_V", MATRIX, supplied([n, -1]), supplied(n % 2), outputs=["float32"] * 2, numSplits=2
    ),
    lambda n: node("STRIDED_SLICE", MATRIX, supplied([0, n]), supplied([n, 6]), supplied([1, n])),
    lambda n: node("TILE", MATRIX, supplied([n, 2])),
    lambda n: node("TOPK_V2", MATRIX, supplied(n), outputs=["float32", "int32"]),
    lambda n: node("TRANSPOSE", counting(2, 3, 4), supplied(np.roll(range(3), n))),
    lambda n: node("UNIQUE", supplied(np.arange(7) % n), outputs=["int32"] * 2),
    lambda n: node("UNSORTED_SEGMENT_MAX", MATRIX, supplied([0, n, 0, 1]), supplied(n + 1)),
    lambda n: node("WHERE", supplied(MATRIX.values % (n + 1), bool), outputs=["int64"]),
]


def run(session, case):
    return session.run(*(tensor.values for tensor in model_inputs([case])))


def assert_agrees(session, case):
    for found, expected in zip(run(session, case), litert_outputs([case]), strict=True):
        assert_close(found, expected, 0, str(case))


@pytest.mark.parametrize("make", SHAPED_BY_VALUES, ids=lambda make: make(1).operator)
def test_shapes_follow_each_runs_values(make):
    session = Session(build_model([make(1)]))
    for number in (2, 3, 1, 2):
        assert_agrees(session, make(number))


def sparse_lookup(row):
    entries = [supplied([row]), supplied([[0, 0]]), indices([1, 1]), supplied([2], np.float32)]
    return node("EMBEDDING_LOOKUP_SPARSE", *entries, MATRIX)


# Each gives a node that indexes an axis of 4.
INDEXED = [
    lambda n: node("EMBEDDING_LOOKUP", supplied([0, n]), MATRIX),
    sparse_lookup,
    lambda n: node("GATHER", MATRIX, supplied([0, n])),
    lambda n: node("GATHER_ND", MATRIX, supplied([[n, 5]])),
    lambda n: node("SCATTER_ND", supplied([[n], [0]]), counting(2, 3), indices([4, 3])),
    lambda n: node("SPARSE_TO_DENSE", supplied([0, n]), indices([4]), counting(2), ONE),
    lambda n: node("UNSORTED_SEGMENT_SUM", MATRIX, supplied([0, n, 0, 1]), indices(4)),
]


@pytest.mark.parametrize("make", INDEXED, ids=lambda make: make(1).operator)
def test_a_bad_index_names_the_node_and_spares_the_session(make):
    session = Session(build_model([make(1)]))
    name = make(1).operator.lower()
    for index in (4, 2**31 - 1):
        with pytest.raises(TarsiaError, match=rf"node 0 \({name}.*from 0 to 3, found {index}"):
            run(session, make(index))
        assert_agrees(session, make(3))
