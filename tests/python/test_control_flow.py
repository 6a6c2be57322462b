"""Loops, branches, variables, signatures and dynamic shapes, against LiteRT."""

from ctypes import byref, c_void_p

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from session import Session, call, library
from subgraphs import HANDLE, Model

from bench.libtarsia import MEMORY_MIN, TarsiaError

pytest_plugins = ["cli_workspace"]

F32, I32 = np.float32, np.int32
SETTINGS = [{"threads": 1}, {"threads": 3, "memory": MEMORY_MIN}, {"backends": "reference"}]


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(F32)


def scalar(value, dtype=I32):
    return np.array(value, dtype)


def open_oracle(data):
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    oracle = Interpreter(model_content=data, experimental_op_resolver_type=resolver)
    oracle.allocate_tensors()
    return oracle


def assert_same(found, expected):
    assert [(item.shape, item.dtype) for item in found] == [(e.shape, e.dtype) for e in expected]
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)


def agree(model, *runs):
    """Each run is a list of inputs, whose shapes may differ from run to run."""
    data = model.pack()
    for options in SETTINGS:
        session, oracle = Session(data, **options), open_oracle(data)
        for inputs in runs:
            ports = oracle.get_input_details()
            if [tuple(port["shape"]) for port in ports] != [value.shape for value in inputs]:
                for port, value in zip(ports, inputs, strict=True):
                    oracle.resize_tensor_input(port["index"], value.shape)
                oracle.allocate_tensors()
            for port, value in zip(ports, inputs, strict=True):
                oracle.set_tensor(port["index"], value)
            oracle.invoke()
            session.resize(*(value.shape for value in inputs))
            expected = [oracle.get_tensor(port["index"]) for port in oracle.get_output_details()]
            assert_same(session.run(*inputs), expected)


def recurrence():
    """Two values that swap places each time, and weights that are passed through."""
    model = Model()
    main = model.main
    row = (F32, (-1, 24))
    count, first, second = main.input(I32), main.input(*row), main.input(*row)

    def step(body, _, older, newer, weights):
        product = body.apply("FULLY_CONNECTED", newer, weights, -1, shape=(-1, 24))
        return newer, body.apply("TANH", body.apply("ADD", product, older)), weights

    values = {first: row, second: row, main.constant(floats(24, 24) / 5): (F32, (24, 24))}
    main.returns(*model.loop(main, count, values, step)[:2])
    return model


def test_loop_runs_any_number_of_times_and_at_any_shape():
    runs = [(0, 1), (1, 1), (2, 1), (7, 1), (3, 5), (4, 1)]
    agree(recurrence(), *([scalar(n), floats(b, 24), floats(b, 24, seed=1)] for n, b in runs))


def test_loop_of_fixed_shapes_lives_in_the_arena(space):
    plan = space.json("plan", space.model(recurrence().pack()))
    assert not plan["uses_pool"]
    assert plan["weight_bytes"] >= 24 * 24 * 4
    assert 0 < plan["arena_bytes"] < 24 * 24 * 4


def growing_loop():
    model = Model()
    main = model.main
    rows = (F32, (-1, 8))

    def step(body, _, value):
        product = body.apply("FULLY_CONNECTED", value, body.constant(floats(8, 8) / 3), -1)
        return [body.apply("CONCATENATION", product, body.constant(floats(1, 8)), shape=(-1, 8))]

    count = main.input(I32)
    (result,) = model.loop(main, count, {main.input(*rows): rows}, step)
    main.returns(main.apply("RELU", result), main.apply("SHAPE", result, dtype=I32, outType=2))
    return model


def test_loop_values_may_grow():
    agree(growing_loop(), *([scalar(count), floats(1, 8)] for count in (3, 0, 1, 40, 3)))


def test_pool_is_reported_and_capped(space):
    arguments = ["run", space.model(growing_loop().pack())]
    arguments += ["-i", space.write("n.npy", scalar(500)), "-i", space.write("x.npy", floats(1, 8))]
    report = space.json(*arguments)
    assert report["outputs"][0]["shape"] == [501, 8]
    assert report["uses_pool"]
    assert 2 * 501 * 8 * 4 < report["pool_bytes"] < 40 * 501 * 8 * 4
    assert space.json(*arguments, "--pool-limit", "100kB")["pool_bytes"] <= 100000
    space.refuses([*arguments, "--pool-limit", "20kB"], "(while", "subgraph 2", "limit of 20000")


@pytest.mark.parametrize("same_shape", [True, False])
def test_branches_in_a_loop(same_shape):
    model = Model()
    main = model.main
    row = (F32, (-1,))

    def double(graph, value):
        if same_shape:
            return [graph.apply("ADD", value, value, shape=(-1,))]
        return [graph.apply("CONCATENATION", value, value, shape=(-1,))]

    def step(body, counter, value):
        is_early = body.apply("LESS", counter, body.constant(2, I32), dtype=np.bool)
        return model.branch(body, is_early, {value: row}, [row], double, lambda _, same: [same])

    count = main.input(I32)
    main.returns(*model.loop(main, count, {main.input(F32, (3,)): row}, step))
    agree(model, *([scalar(count), floats(3)] for count in (4, 1, 0)))


def test_condition_on_a_shape_compiles_only_its_branch():
    model = Model()
    main = model.main
    row = (F32, (-1,))
    value = main.input(*row)
    size = main.apply("SHAPE", value, dtype=I32, shape=(1,), outType=2)
    is_short = main.apply("LESS", size, main.constant([5], I32), dtype=np.bool, shape=(1,))

    def fold(graph, four):
        return [graph.apply("RESHAPE", four, graph.constant([2, 2], I32))]

    main.returns(*model.branch(main, is_short, {value: row}, [row], fold, lambda _, same: [same]))
    main.entry.tensors[value].shape = [4]
    session = Session(model.pack())
    assert_same(session.run(floats(4)), [floats(4).reshape(2, 2)])
    session.resize((9,))
    assert_same(session.run(floats(9)), [floats(9)])


def accumulator(shape=(4,), combine="ADD"):
    """The signature `add` combines its input with a variable, and `peek` reads that."""
    model = Model()
    main, peek, start = model.main, model.graph(), model.graph()
    first = start.constant(floats(4, seed=9))
    start.node("ASSIGN_VARIABLE", [start.handle("sum"), first])
    for graph in main, peek:
        graph.node("CALL_ONCE", [], initSubgraphIndex=start.number)
    handle = main.handle("sum")
    before = main.apply("READ_VARIABLE", handle, shape=shape)
    after = main.apply(combine, before, main.input(F32, (4,)), shape=shape)
    main.node("ASSIGN_VARIABLE", [handle, after])
    main.returns(before, main.apply("READ_VARIABLE", handle, shape=shape))
    peek.returns(peek.apply("READ_VARIABLE", peek.handle("sum"), shape=shape))
    model.name("add", main)
    model.name("peek", peek)
    return model


@pytest.mark.parametrize("form", [((4,), "ADD"), ((-1,), "CONCATENATION")])
def test_variables_last_until_a_reset_and_signatures_share_them(form):
    model = accumulator(*form)
    inputs = [floats(4, seed=seed) for seed in range(3)]
    session = Session(model.pack())
    first = [session.run(value) for value in inputs]
    if form[1] == "ADD":
        agree(model, *([value] for value in inputs))
    else:
        # LiteRT keeps a variable's declared shape.
        assert_same(first[-1][1:], [np.concatenate([floats(4, seed=9), *inputs])])
    session.select("peek")
    assert_same(session.run(), first[-1][1:])
    session.reset()
    assert_same(session.run(), [floats(4, seed=9)])
    session.select("add")
    np.testing.assert_array_equal(session.inputs()[0], inputs[-1])
    for value, expected in zip(inputs, first, strict=True):
        assert_same(session.run(value), expected)
    with pytest.raises(TarsiaError, match="no signature 'pop'; the model has 'add', 'peek'"):
        session.select("pop")


def test_handle_may_be_passed_into_a_loop():
    model = Model()
    main = model.main
    handle = main.handle("total")
    main.node("ASSIGN_VARIABLE", [handle, main.input(F32, (2,))])

    def step(body, _, passed):
        value = body.apply("READ_VARIABLE", passed, shape=(2,))
        body.node("ASSIGN_VARIABLE", [passed, body.apply("ADD", value, value, shape=(2,))])
        return [passed]

    model.loop(main, main.constant(3, I32), {handle: (HANDLE, ())}, step)
    main.returns(main.apply("READ_VARIABLE", handle, shape=(2,)))
    assert_same(Session(model.pack()).run(floats(2)), [8 * floats(2)])


@pytest.mark.parametrize("form", [((4,), "ADD"), ((-1,), "CONCATENATION")])
def test_state_is_copied_between_sessions_of_one_model(form):
    session, stranger = (Session(accumulator(*form).pack()) for _ in range(2))
    spare = c_void_p()
    call("tarsia_session_create", session.model, None, byref(spare))
    try:
        session.run(floats(4, seed=1))
        call("tarsia_session_copy_state", spare, session.handle)
        expected = session.run(floats(4, seed=2))
        call("tarsia_session_copy_state", session.handle, spare)
        assert_same(session.run(floats(4, seed=2)), expected)
    finally:
        library().tarsia_session_destroy(spare)
    for source in session, stranger:
        with pytest.raises(TarsiaError, match="two sessions of one model"):
            call("tarsia_session_copy_state", session.handle, source.handle)


def test_variable_that_was_never_assigned_is_named():
    model = Model()
    model.main.returns(model.main.apply("READ_VARIABLE", model.main.handle("cache"), shape=(-1,)))
    with pytest.raises(TarsiaError, match=r"node 1 \(read_variable.*'cache' to have been assigned"):
        Session(model.pack()).run()


def test_composite_runs_its_decomposition():
    model = Model()
    main, inner = model.main, model.graph()
    value = inner.input(F32, (5,))
    inner.returns(inner.apply("MUL", value, inner.apply("LOGISTIC", value), shape=(5,)))
    options = {"name": "swish", "decompositionSubgraphIndex": 1, "compositeAttributes": [0]}
    (result,) = main.node("STABLEHLO_COMPOSITE", [main.input(F32, (5,))], (F32, (5,)), **options)
    main.returns(main.apply("RELU", result))
    expected = np.maximum(floats(5) / (1 + np.exp(-floats(5))), 0)
    assert_same(Session(model.pack()).run(floats(5)), [expected])


def test_run_time_shape_feeds_fast_kernels():
    model = Model()
    main = model.main
    image = main.apply("RESHAPE", main.input(F32, (4608,)), main.input(I32, (4,)))
    inputs = image, main.constant(floats(16, 3, 3, 8) / 8), main.constant(floats(16))
    main.returns(main.apply("CONV_2D", *inputs, strideH=1, strideW=1))
    shapes = [1, 24, 24, 8], [4, 12, -1, 8], [1, 24, 24, 8]
    runs = [[floats(4608, seed=seed), np.array(shape, I32)] for seed, shape in enumerate(shapes)]
    data = model.pack()
    session = Session(data, threads=2)
    for flat, shape in runs:
        fixed = Model()
        weights = fixed.main.constant(floats(16, 3, 3, 8) / 8), fixed.main.constant(floats(16))
        value = flat.reshape(shape)
        source = fixed.main.input(F32, value.shape)
        fixed.main.returns(fixed.main.apply("CONV_2D", source, *weights, strideH=1, strideW=1))
        oracle = open_oracle(fixed.pack())
        oracle.set_tensor(source, value)
        oracle.invoke()
        assert_same(session.run(flat, shape), [oracle.get_tensor(fixed.main.entry.outputs[0])])
    with pytest.raises(TarsiaError, match=r"node 0 \(reshape.*4608"):
        session.run(runs[0][0], np.array([1, 2, 3, 8], I32))
    assert session.run(*runs[0])[0].shape == (1, 24, 24, 16)


def test_resize_names_the_constant_in_its_way():
    model = Model()
    main = model.main
    main.returns(main.apply("RESHAPE", main.input(F32, (1, 6)), main.constant([1, 2, 3], I32)))
    session = Session(model.pack())
    with pytest.raises(TarsiaError, match=r"'tensor_1' \(input 1, \[1, 2, 3\]\) is baked into"):
        session.resize((2, 6))
    assert session.run(floats(1, 6))[0].shape == (1, 2, 3)


def endless_loop():
    model = Model()
    test, body = model.graph(), model.graph()
    test.input(I32)
    test.returns(test.constant(True, np.bool))
    body.returns(body.input(I32))
    options = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    model.main.returns(*model.main.node("WHILE", [model.main.input(I32)], (I32, ()), **options))
    return model


def test_timeout_stops_an_endless_loop(space):
    arguments = ["bench", space.model(endless_loop().pack()), "--timeout", "0.05"]
    space.refuses(arguments, "node 0 (while", "cancelled after the --timeout of 0.05 s")


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        ({"bodySubgraphIndex": 7}, ["a subgraph below 3, found 7"]),
        ({"bodySubgraphIndex": 1}, ["subgraph 1", "output 0 to be int32, found bool"]),
        ({"condSubgraphIndex": 2}, ["subgraph 2", "a bool condition, found int32"]),
        ({"bodySubgraphIndex": 0}, ["nested at most 16 deep", "recursion"]),
    ],
)
def test_wrong_callees_are_refused(space, change, phrases):
    model = endless_loop()
    vars(model.main.entry.operators[0].builtinOptions).update(change)
    space.refuses(["plan", space.model(model.pack())], *phrases)


def test_unsupported_operator_in_a_callee_is_listed(space):
    model = Model()
    row = (F32, (2,))

    def step(body, _, value):
        return [body.apply("STABLEHLO_ABS", value)]

    values = {model.main.input(*row): row}
    model.main.returns(*model.loop(model.main, model.main.input(I32), values, step))
    space.refuses(["plan", space.model(model.pack())], "STABLEHLO_ABS (node 1 of subgraph 2")
