"""Attention as converters spell it out becomes one node, and near misses do not."""

import json

import numpy as np
import pytest
from model_builder import indices, variable
from random_cases import seeds
from spelling import Attention

pytest_plugins = ["operator_fixtures"]


def spelled_softmax(a):
    scores = a.scores()
    largest = a("REDUCE_MAX", scores, indices([-1]), keepDims=True)
    terms = a("EXP", a("SUB", scores, largest))
    a.mix(a("DIV", terms, a("SUM", terms, indices([-1]), keepDims=True)))


FORMS = {
    "plain": lambda a: a.finish(a.scores(), beta=a.draw.choice([1, 0.5, 3])),
    "biased": lambda a: a.finish(a.biased(a.scores())),
    "masked": lambda a: a.finish(a.masked(a.scores())),
    "both": lambda a: a.finish(a.masked(a.biased(a.scores()))),
    "spelled softmax": spelled_softmax,
}


@seeds(8)
@pytest.mark.parametrize("form", FORMS)
def test_attention_becomes_one_step(check, draw, form):
    attention = Attention(draw)
    FORMS[form](attention)
    check.agrees(*attention.nodes)
    (step,) = check.steps(attention.nodes)
    assert step["operators"] == ["attention"]
    assert "attention" in step["kernel"]
    pairs = np.prod(attention.heads) * attention.queries * attention.keys
    assert step["macs"] == pairs * (attention.depth + attention.value_depth)


def scores_read_twice(a):
    scores = a.scores()
    a.finish(a("ADD", scores, a("TANH", scores)))


MISSES = {
    "beta over biases": lambda a: a.finish(a.biased(a.scores()), beta=2),
    "scale over biases": lambda a: a.finish(a.scaled(a.biased(a.scores()), 2)),
    "biases over a mask": lambda a: a.finish(a.biased(a.masked(a.scores()))),
    "a bias for each query": lambda a: a.finish(a("ADD", a.scores(), np.ones((a.queries, 1)))),
    "a factor for each key": lambda a: a.finish(a("MUL", a.scores(), np.linspace(0, 1, a.keys))),
    "a clamp": lambda a: a.finish(a("MUL", a.scores(), 2, fusedActivationFunction=1)),
    "a quotient of one": lambda a: a.finish(a("DIV", 1e-3, a.scores())),
    "transposed weights": lambda a: a.mix(a("SOFTMAX", a.scores(), beta=1), adjoins_left=True),
    "scores read twice": scores_read_twice,
}


@seeds(1)
@pytest.mark.parametrize("form", MISSES)
def test_a_near_miss_stays_as_it_is(check, draw, form):
    attention = Attention(draw, queries=17, keys=17)
    MISSES[form](attention)
    check.agrees(*attention.nodes)
    assert not any("attention" in step["operators"] for step in check.steps(attention.nodes))


@seeds(2)
@pytest.mark.parametrize("lowest", [-np.inf, -1e9, np.finfo(np.float32).min])
def test_biases_may_hide_all_the_first_keys(check, draw, lowest):
    attention = Attention(draw, keys=300)
    biases = np.zeros((attention.queries, attention.keys), np.float32)
    for row in biases:
        row[: draw.integer(0, attention.keys - 1)] = lowest
    if np.isfinite(lowest):
        biases[0] = lowest
    attention.finish(attention("ADD", attention.scores(), biases))
    check.agrees(*attention.nodes)


@seeds(1)
def test_the_arena_does_not_grow_with_the_sequence(check, draw):
    arenas = []
    for tokens in (256, 1024):
        a = Attention(draw)
        x = variable(draw.values(np.float32, (1, 2, tokens, 8)))
        a("BATCH_MATMUL", a("SOFTMAX", a("BATCH_MATMUL", x, x, adjY=True), beta=1), x)
        check.write(a.nodes)
        plan = check.tarsia("plan", check.folder / "model.tflite", "--threads", 1, "--json")
        arenas.append(json.loads(plan.stdout)["arena_bytes"])
    assert arenas[0] == arenas[1] < 256 * 256
