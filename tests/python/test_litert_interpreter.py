"""tarsia.litert beside ai_edge_litert: each test runs on both, or compares the two."""

import gc
from pathlib import Path

import numpy as np
import pytest
import tarsia
from ai_edge_litert import interpreter as original
from cli_support import signature
from model_builder import Encoding, Node, Tensor, build_model, packed, variable
from subgraphs import Model
from tarsia import litert
from tarsia.versus.inputs import noise

FASHION = Path(__file__).resolve().parents[2] / "examples" / "fashion-mnist" / "model.tflite"
ROW = np.array([[1, -2, 3, -4]], np.float32)
ROWS = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
INPUT, FACTOR, PRODUCT, OUTPUT = range(4)


@pytest.fixture(params=[original, litert], ids=["litert", "tarsia"])
def module(request):
    return request.param


def curve_model():
    """tanh(x * [1, 2, 3, 4]), for any number of rows."""
    model = Model()
    graph = model.main
    product = graph.apply(
        "MUL", graph.input(shape=(-1, 4)), graph.constant([1, 2, 3, 4]), shape=(-1, 4)
    )
    graph.returns(graph.apply("TANH", product, shape=(-1, 4)))
    model.name("curve", graph)
    return model.pack()


def curve(values):
    return pytest.approx(np.tanh(values * [1, 2, 3, 4]), abs=1e-5)


@pytest.fixture
def fresh(module):
    return module.Interpreter(model_content=curve_model())


@pytest.fixture
def ready(fresh):
    fresh.allocate_tensors()
    return fresh


def run(interpreter, *values):
    for detail, value in zip(interpreter.get_input_details(), values, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def plain(value):
    """With the types that a script may depend on, and comparable by ==."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if isinstance(value, dict):
        return [(key, plain(member)) for key, member in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(member) for member in value]
    return type(value), value


@pytest.mark.parametrize(
    "name",
    [
        "hello_world_int8",
        "kws_ref_model",
        "pretrainedResnet",
        "face_detection_short_range",
        "okay_nabu",
        "trained_lstm",
    ],
)
def test_real_model_is_described_and_run_alike(corpus, name):
    (path,) = corpus.glob(f"models/*/{name}.tflite")
    theirs, ours = original.Interpreter(path), litert.Interpreter(path)
    questions = ["get_input_details", "get_output_details", "get_signature_list", "num_subgraphs"]
    for question in [*questions, "get_tensor_details"]:
        assert plain(getattr(ours, question)()) == plain(getattr(theirs, question)())
    theirs.allocate_tensors()
    ours.allocate_tensors()
    generator = np.random.default_rng(0)
    for _ in range(3):
        values = [noise(one["shape"], one["dtype"], generator) for one in ours.get_input_details()]
        for found, expected in zip(run(ours, *values), run(theirs, *values), strict=True):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            limit = 1e-3 * np.abs(expected).max() if expected.dtype.kind == "f" else 2
            np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=limit)
    for question in questions:
        assert plain(getattr(ours, question)()) == plain(getattr(theirs, question)())


@pytest.mark.parametrize("resolver", [member.name for member in original.OpResolverType])
def test_every_way_to_open_a_model_runs_it(module, resolver, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(curve_model())
    sources = {"model_path": path}, {"model_path": str(path)}, {"model_content": curve_model()}
    for source in sources:
        interpreter = module.Interpreter(
            **source,
            experimental_delegates=[],
            num_threads=2,
            experimental_op_resolver_type=module.OpResolverType[resolver],
            experimental_disable_delegate_clustering=True,
            experimental_default_delegate_latest_features=True,
        )
        interpreter.allocate_tensors()
        assert run(interpreter, ROW) == [curve(ROW)]


def test_packed_weights_are_described_alike():
    weights = packed(np.ones((2, 4), np.int8), Encoding([0.5, 0.25]))
    node = Node("FULLY_CONNECTED", [variable(ROW), weights, None], Tensor(np.float32, shape=(1, 2)))
    theirs, ours = (
        module.Interpreter(model_content=build_model([node])) for module in (original, litert)
    )
    assert plain(ours.get_tensor_details()) == plain(theirs.get_tensor_details())


def test_reference_kernels_give_the_same_bytes():
    image = noise((1, 28, 28, 1), np.int8, np.random.default_rng(0))
    results = []
    for module in original, litert:
        interpreter = module.Interpreter(
            FASHION,
            experimental_op_resolver_type=module.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        tensors = interpreter.get_tensor_details()
        interpreter.allocate_tensors()
        run(interpreter, image)
        results.append([interpreter.get_tensor(detail["index"]) for detail in tensors])
    assert plain(results[1]) == plain(results[0])


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (ValueError, {}),
        (ValueError, {"model_path": FASHION.with_name("absent.tflite")}),
        (ValueError, {"model_path": __file__}),
        (ValueError, {"model_content": b"not a model at all"}),
        (TypeError, {"model_content": "text"}),
        (ValueError, {"model_path": FASHION, "model_content": b"both"}),
        (ValueError, {"model_path": FASHION, "num_threads": 0}),
        (ValueError, {"model_path": FASHION, "num_threads": 1.5}),
        (ValueError, {"model_path": FASHION, "experimental_op_resolver_type": 1}),
    ],
)
def test_bad_arguments_are_refused(module, error, arguments):
    with pytest.raises(error):
        module.Interpreter(**arguments)


@pytest.mark.parametrize(
    ("error", "method", "arguments"),
    [
        (ValueError, "get_tensor", [99]),
        (ValueError, "get_tensor", [-1]),
        (ValueError, "get_tensor", [INPUT, 1]),
        (ValueError, "get_tensor", [PRODUCT]),
        (TypeError, "get_tensor", ["name"]),
        (TypeError, "get_tensor", [0.0]),
        (ValueError, "get_tensor_details", [1]),
        (ValueError, "get_tensor_details", [-1]),
        (ValueError, "set_tensor", [99, ROW]),
        (ValueError, "set_tensor", [INPUT, ROW.astype(np.float64)]),
        (ValueError, "set_tensor", [INPUT, ROW.tolist()]),
        (ValueError, "set_tensor", [INPUT, ROW[0]]),
        (ValueError, "set_tensor", [INPUT, ROWS]),
        (ValueError, "set_tensor", [INPUT, None]),
        (RuntimeError, "resize_tensor_input", [99, [1, 4]]),
        (RuntimeError, "resize_tensor_input", [FACTOR, [1, 4]]),
        (RuntimeError, "resize_tensor_input", [INPUT, [-1, 4]]),
        (RuntimeError, "resize_tensor_input", [INPUT, [1, 5], True]),
        (RuntimeError, "resize_tensor_input", [INPUT, [4], True]),
        (ValueError, "resize_tensor_input", [INPUT, [[1, 4]]]),
        (ValueError, "resize_tensor_input", [INPUT, 4]),
        (ValueError, "get_signature_runner", ["absent"]),
    ],
)
def test_misuse_is_refused_and_does_no_harm(ready, error, method, arguments):
    with pytest.raises(error):
        getattr(ready, method)(*arguments)
    ready.allocate_tensors()
    assert run(ready, ROW) == [curve(ROW)]


def assert_unallocated(interpreter, value):
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(INPUT, value)
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.get_tensor(INPUT)
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.tensor(INPUT)()


def test_only_constants_have_data_before_allocating(fresh):
    assert_unallocated(fresh, ROW)
    assert fresh.get_tensor(FACTOR).tolist() == [1, 2, 3, 4]
    assert fresh.reset_all_variables() is None


def test_resizing_shows_in_the_input_at_once_and_in_the_output_after_allocating(ready):
    def shapes():
        details = ready.get_input_details() + ready.get_output_details()
        assert [one["shape_signature"].tolist() for one in details] == [[-1, 4], [-1, 4]]
        return [one["shape"].tolist() for one in details]

    ready.resize_tensor_input(INPUT, [3, 4], strict=True)
    assert shapes() == [[3, 4], [1, 4]]
    assert_unallocated(ready, ROWS)
    ready.allocate_tensors()
    assert shapes() == [[3, 4], [3, 4]]
    assert run(ready, ROWS) == [curve(ROWS)]
    ready.resize_tensor_input(np.int64(INPUT), np.array([3, 4]))
    assert run(ready, -ROWS) == [curve(-ROWS)]


@pytest.mark.parametrize("shape", [(2, 3, 4), (4,), (0, 4)])
def test_input_takes_any_shape_unless_strict(fresh, shape):
    values = noise(shape, np.float32, np.random.default_rng(0))
    fresh.resize_tensor_input(INPUT, shape)
    fresh.allocate_tensors()
    assert run(fresh, values) == [curve(values)]


def test_shape_that_the_model_cannot_take_fails_in_allocating(fresh):
    fresh.resize_tensor_input(INPUT, [1, 5])
    with pytest.raises(RuntimeError):
        fresh.allocate_tensors()


def test_missing_operator_fails_in_allocating(module, corpus):
    (path,) = corpus.rglob("FillFrom.tflite")
    interpreter = module.Interpreter(path)
    with pytest.raises(RuntimeError, match="FillFrom"):
        interpreter.allocate_tensors()


def test_values_are_copied_in_and_out_whatever_their_layout(ready):
    value = np.repeat(ROW, 2, axis=1)[:, ::2]
    ready.set_tensor(INPUT, value)
    value[...] = 0
    ready.allocate_tensors()
    ready.invoke()
    first = ready.get_tensor(OUTPUT)
    run(ready, -ROW)
    assert first == curve(ROW)
    assert first.flags.writeable


def test_views_are_the_buffers_themselves(ready):
    source, result = ready.tensor(INPUT), ready.tensor(OUTPUT)
    for value in ROW, -ROW:
        source()[0] = value
        ready.invoke()
        assert result() == curve(value)
    result()[...] = 7
    assert ready.get_tensor(OUTPUT).tolist() == [[7] * 4]


@pytest.mark.parametrize("index", [INPUT, FACTOR, OUTPUT])
@pytest.mark.parametrize("hold", [lambda view: view, lambda view: view[..., 1:].T, memoryview])
def test_held_view_forbids_what_could_move_it(ready, index, hold):
    held = hold(ready.tensor(index)())
    for call in ready.invoke, ready.allocate_tensors, lambda: ready.resize_tensor_input(0, [2, 4]):
        with pytest.raises(RuntimeError, match="at least 1 reference to internal data"):
            call()
    ready.set_tensor(INPUT, ROW)
    del held
    ready.invoke()
    assert ready.get_tensor(OUTPUT) == curve(ROW)


def test_view_outlives_its_interpreter(module):
    interpreter = module.Interpreter(model_content=curve_model())
    interpreter.allocate_tensors()
    run(interpreter, ROW)
    view = interpreter.tensor(OUTPUT)()
    del interpreter
    gc.collect()
    assert view == curve(ROW)


@pytest.mark.filterwarnings("ignore:Warning. Enabling")
def test_preserved_tensors_follow_a_resize(module):
    interpreter = module.Interpreter(
        model_content=curve_model(), experimental_preserve_all_tensors=True
    )
    for values in ROW, ROWS:
        interpreter.resize_tensor_input(INPUT, values.shape)
        interpreter.allocate_tensors()
        run(interpreter, values)
        assert np.array_equal(interpreter.get_tensor(PRODUCT), values * [1, 2, 3, 4])
        assert tuple(interpreter.get_tensor_details()[PRODUCT]["shape"]) == values.shape


def test_output_shape_may_depend_on_data(module):
    model = Model()
    graph = model.main
    values = graph.input(shape=(1, 4))
    mask = graph.apply("GREATER", values, graph.constant(0), dtype=np.bool, shape=(1, 4))
    graph.returns(graph.apply("WHERE", mask, dtype=np.int64, shape=(-1, 2)))
    interpreter = module.Interpreter(model_content=model.pack())
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [1, 2]
    for value in ROW, np.abs(ROW), ROW - 2:
        expected = np.argwhere(value > 0)
        assert np.array_equal(run(interpreter, value)[0], expected)
        assert tuple(interpreter.get_output_details()[0]["shape"]) == expected.shape


def test_variables_can_be_saved_restored_and_reset(module, corpus):
    (path,) = corpus.glob("models/*/trained_lstm.tflite")
    interpreter = module.Interpreter(path)
    tensors = original.Interpreter(path).get_tensor_details()
    variables = [
        one["index"] for one in tensors if one["name"].startswith("model/sequential/lstm/zeros")
    ]
    assert len(variables) == 2
    interpreter.allocate_tensors()
    # Faint, so that the state is not forgotten within a run.
    value = np.zeros((1, 28, 28), np.float32)
    (first,) = run(interpreter, value)
    saved = [interpreter.get_tensor(index) for index in variables]
    (second,) = run(interpreter, value)
    assert not np.array_equal(first, second)
    interpreter.reset_all_variables()
    assert np.array_equal(run(interpreter, value)[0], first)
    interpreter.reset_all_variables()
    for index, state in zip(variables, saved, strict=True):
        interpreter.set_tensor(index, state)
    assert np.array_equal(run(interpreter, value)[0], second)


def test_only_signature_needs_no_name_and_resizes_by_itself(fresh):
    runner = fresh.get_signature_runner()
    for values in ROWS, ROW, ROWS:
        assert runner(x0=values) == {"y0": curve(values)}
        assert tuple(runner.get_output_details()["y0"]["shape"]) == values.shape
    assert fresh.get_tensor(OUTPUT) == curve(ROWS)
    for arguments in {}, {"other": ROW}, {"x0": ROW, "other": ROW}, {"x0": ROW.astype(int)}:
        with pytest.raises(ValueError, match=r"(?i)input"):
            runner(**arguments)


def store_model():
    """One signature stores a difference in a variable, and the other reads it."""
    model = Model()
    store, load = model.main, model.graph()
    first, second = store.input(shape=(3,)), store.input(shape=(3,))
    difference = store.apply("SUB", first, second, shape=(3,))
    store.node("ASSIGN_VARIABLE", [store.handle("kept"), difference])
    store.returns(difference)
    factor = load.input(shape=(-1, 1))
    kept = load.apply("READ_VARIABLE", load.handle("kept"), shape=(3,))
    product = load.apply("MUL", kept, factor, shape=(-1, 3))
    total = load.apply("ADD", kept, factor, shape=(-1, 3))
    load.returns(product, total)
    model.model.signatureDefs = [
        signature("store", 0, {"zebra": first, "ant": second}, {"out": difference}),
        signature("load", 1, {"factor": factor}, {"product": product, "a sum": total}),
    ]
    return model.pack()


def test_signatures_share_state(module):
    interpreter = module.Interpreter(model_content=store_model())
    with pytest.raises(ValueError, match=r"(?i)signature"):
        interpreter.get_signature_runner()
    store, load = map(interpreter.get_signature_runner, ["store", "load"])
    for count in 2, 1, 3:
        factor = np.arange(count, dtype=np.float32)[:, None] + 2
        kept = store(ant=ROWS[0, :3], zebra=count * ROW[0, :3])["out"]
        assert np.array_equal(kept, count * ROW[0, :3] - ROWS[0, :3])
        found = load(factor=factor)
        assert plain(found) == plain({"a sum": kept + factor, "product": kept * factor})
        (result,) = interpreter.get_output_details()
        assert np.array_equal(interpreter.get_tensor(result["index"]), kept)
        index = load.get_output_details()["product"]["index"]
        assert np.array_equal(interpreter.get_tensor(index, subgraph_index=1), kept * factor)


def test_signatures_are_described_alike():
    answers = []
    for module in original, litert:
        interpreter = module.Interpreter(model_content=store_model())
        answers.append([interpreter.get_signature_list(), interpreter.get_tensor_details(1)])
        for runner in map(interpreter.get_signature_runner, ["store", "load"]):
            answers[-1] += [runner.get_input_details(), runner.get_output_details()]
    assert plain(answers[1]) == plain(answers[0])


def test_constant_cannot_be_written():
    interpreter = litert.Interpreter(model_content=curve_model())
    with pytest.raises(ValueError, match="constant"):
        interpreter.set_tensor(FACTOR, ROW[0])
    assert not interpreter.tensor(FACTOR)().flags.writeable


def test_state_is_the_only_kept_tensor_that_a_session_lets_be_set(corpus):
    model = tarsia.load(corpus / "models" / "tflite-micro" / "trained_lstm.tflite")
    kept, other = (tensor.index for tensor in model.tensors if tensor.is_state)
    session = model.session(keep=[kept, model.inputs[0].index])
    session.run(np.zeros(model.inputs[0].shape))
    for index in other, model.inputs[0].index, -1, 10**6:
        with pytest.raises(ValueError, match="expected a state tensor that is kept"):
            session.get_state(index)
    with pytest.raises(ValueError, match="expected the shape"):
        session.set_state(kept, [1.0])


def test_delegate_is_ignored_with_a_warning():
    with pytest.warns(UserWarning, match="delegate"):
        interpreter = litert.Interpreter(
            model_content=curve_model(), experimental_delegates=[object()]
        )
    interpreter.allocate_tensors()
    assert run(interpreter, ROW) == [curve(ROW)]


def test_loading_a_delegate_fails_as_scripts_expect_of_an_absent_device():
    with pytest.raises(ValueError, match="Failed to load delegate from libedgetpu"):
        litert.load_delegate("libedgetpu.so.1", {"device": "usb"})


def test_other_spellings_of_a_type_can_be_set():
    model = Model()
    graph = model.main
    values = graph.input(dtype=np.int64, shape=(2,))
    graph.returns(graph.apply("ADD", values, values, dtype=np.int64, shape=(2,)))
    interpreter = litert.Interpreter(model_content=model.pack())
    interpreter.allocate_tensors()
    for dtype in np.longlong, ">i8":
        assert run(interpreter, np.array([1, -2], dtype))[0].tolist() == [2, -4]
