"""libonert.so: its symbols and headers, and its results against LiteRT, NumPy and ONE's own."""

import ctypes
import re
from ctypes import POINTER, Structure, c_float, c_size_t, c_uint32, c_void_p

import numpy as np
import pytest
from cli_support import echo_model, pack, tensor
from installation import WARNINGS, call, exported_names
from model_builder import Encoding, Node, Tensor, build_model, constant, variable
from nnfw import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    ERROR,
    INVALID_STATE,
    LIBRARY,
    ROOT,
    Session,
    TensorInfo,
    TrainInfo,
    link_options,
)
from onnx_networks import waves
from oracle import assert_close
from package_support import litert_run, read_values
from subgraphs import Model
from train_support import Network, Recipe, floats, forward, samples

pytest_plugins = ["nnfw_fixtures"]

DUMP_MINMAX, TRACE = range(2)
INTERNAL_OUTPUT_ALLOC = 1
HEADERS = ROOT / "compat" / "include" / "nnfw"


def declared(*names):
    text = "".join((HEADERS / name).read_text() for name in names)
    return set(re.findall(r"^NNFW_STATUS (\w+)\(", text, re.MULTILINE))


@pytest.fixture
def written(tmp_path):
    def write(model):
        path = tmp_path / "model.tflite"
        path.write_bytes(model if isinstance(model, bytes) else pack(model))
        return path

    return write


def test_library_exports_exactly_the_interface():
    internal = declared("nnfw_internal.h")
    assert (len(declared("nnfw.h")), len(declared("nnfw_experimental.h"))) == (22, 36)
    names = exported_names(LIBRARY)
    mangled = {name for name in names if name.startswith("_Z")}
    assert names - mangled == declared("nnfw.h", "nnfw_experimental.h") | internal
    assert sorted(call("c++filt", "--no-params", *mangled).stdout.split()) == sorted(internal)


def test_every_call_is_tried_for_misuse():
    text = (ROOT / "tests" / "c" / "compat" / "test_nnfw_misuse.c").read_text()
    listed = {f"nnfw_{name}" for name in re.findall(r"^ +CALL\((\w+),", text, re.MULTILINE)}
    unlisted = declared("nnfw.h", "nnfw_experimental.h", "nnfw_internal.h") - listed
    assert unlisted == {"nnfw_create_session", "nnfw_close_session", "nnfw_query_info_u32"}


def test_cpp_program_links_the_mangled_names_and_has_the_defaults(prefix, tmp_path):
    source = """
        #include <nnfw.h>
        #include <nnfw_experimental.h>
        #include <nnfw_internal.h>
        #include <nnfw_version.h>
        #include <cstdio>
        static_assert(sizeof(nnfw_tensorinfo) == 32 && sizeof(nnfw_train_info) == 24, "");
        int main() {
            nnfw_session *session;
            nnfw_create_session(&session);
            nnfw_tensorinfo info;
            nnfw_train_info training;
            const void *data;
            char text[9];
            std::printf("%d %d %d %d %d %d %d", nnfw_set_config(session, "EXECUTOR", "Linear"),
                        nnfw_get_config(session, "EXECUTOR", text, sizeof(text)),
                        nnfw_load_circle_from_buffer(session, nullptr, 0),
                        nnfw_load_model_from_modelfile(session, "absent"),
                        nnfw_train_export_circleplus(session, "out"),
                        nnfw_get_output(session, 0, &info, &data), nnfw_prepare_pipeline(session));
            std::printf(", %g %u %d %d %d %d", training.learning_rate, training.batch_size,
                        training.loss_info.loss, training.loss_info.reduction_type, training.opt,
                        training.num_of_trainable_ops);
            return nnfw_close_session(session);
        }
    """
    path = tmp_path / "program"
    options = ("-std=c++11", *WARNINGS, "-I", prefix / "include" / "nnfw", "-o", path)
    call("c++", *options, "-xc++", "-", *link_options(prefix, "onert"), input=source)
    assert len(re.findall(r"U _Z\d+nnfw_", call("nm", path).stdout)) == 6
    assert call(path, cwd=tmp_path).stdout == "3 3 2 1 3 3 6, 0.001 1 1 1 1 0"


@pytest.mark.parametrize(
    "name", ["v1.0.0/if_dynamic", "v1.0.0/while_dynamic", "v1.3.0/two_tflites"]
)
def test_c_program_gives_the_expected_outputs_of_the_examples(program, corpus, tmp_path, name):
    package = corpus / "one" / "nnpackage" / "examples" / name
    (values,) = read_values(package / "metadata" / "tc" / "input.h5")
    (expected,) = read_values(package / "metadata" / "tc" / "expected.h5")
    found, _ = program(package, values, tmp_path)
    assert_close(found, expected.ravel(), 0, name)


def test_layouts_types_and_shapes_are_the_callers_once_prepared(written):
    def model(values):
        source = variable(values, Encoding(0.5, 3))
        result = Tensor(np.int8, Encoding(0.5, 3), shape=(1, 4, 3, 2))
        return build_model([Node("PAD", [source, constant(margins)], result)])

    margins = np.int32([[0, 0], [1, 1], [0, 0], [0, 0]])
    with Session(written(model(np.zeros((1, 2, 3, 2), np.int8)))) as session:
        for side in "input", "output":
            getattr(session, f"set_{side}_layout")(0, CHANNELS_FIRST)
            getattr(session, f"set_{side}_type")(0, 0)
        session.reshape((1, 4, 5, 2))
        assert session.describe("input").dtype == np.int8
        session.prepare()
        assert session.describe("input").shape == (1, 2, 4, 5)
        values = np.arange(40, dtype=np.float32).reshape(1, 2, 4, 5)
        expected = np.pad(values, [(0, 0), (0, 0), (1, 1), (0, 0)])
        assert_close(session.infer(values), expected, 0, "prepared")
        session.reshape((1, 2, 2, 5))
        found = session.infer(values[:, :, :2]).ravel()[:40].reshape(1, 2, 4, 5)
        assert_close(found, np.pad(values[:, :, :2], [(0, 0), (0, 0), (1, 1), (0, 0)]), 0, "anew")
        assert session.describe("output").shape == (1, 2, 4, 5)


def test_dynamic_axes_are_unknown_until_set_or_prepared(written):
    model = echo_model(tensor(np.float32, (-1, 4)), tensor(np.float32, (2, -1), "y"))
    with Session(written(model)) as session:
        for side in "input", "output":
            assert [session.shape(side, index) for index in (0, 1)] == [(-1, 4), (2, -1)]
        session.reshape((3, 4))
        assert [session.shape("input", index) for index in (0, 1)] == [(3, 4), (2, -1)]
        assert session.shape("output") == (-1, 4)
        session.prepare()
        for side in "input", "output":
            assert [session.shape(side, index) for index in (0, 1)] == [(3, 4), (2, 1)]


def window_model(signature):
    """The greatest of each 3x3 window, for which the file's image is too small."""
    source = variable(floats((1, 1, 1, 2)))
    source.overrides = {"shapeSignature": signature}
    options = {"padding": 1, "strideW": 1, "strideH": 1, "filterWidth": 3, "filterHeight": 3}
    result = Tensor(np.float32, shape=(1, 1, 1, 2))
    return build_model([Node("MAX_POOL_2D", [source], result, options)])


@pytest.mark.parametrize("is_channels_first", [False, True])
def test_compiling_waits_for_the_sizes_of_dynamic_axes(written, is_channels_first):
    order = (0, 3, 1, 2) if is_channels_first else (0, 1, 2, 3)
    values = floats((1, 3, 3, 2)).transpose(order)
    with Session(written(window_model([1, -1, -1, 2]))) as session:
        if is_channels_first:
            session.set_input_layout(0, CHANNELS_FIRST)
        session.prepare()
        assert session.shape("input") == tuple((1, 1, 1, 2)[axis] for axis in order)
        session.run(status=ERROR)
        session.reshape(values.shape)
        expected = values.max((2, 3) if is_channels_first else (1, 2))
        np.testing.assert_array_equal(session.infer(values).ravel(), expected.ravel())


def test_preparing_refuses_a_wrong_shape_that_is_known(written):
    with Session(written(window_model([1, -1, -1, 2]))) as session:
        session.reshape((1, 2, 2, 2))
        session.prepare(status=ERROR)


def test_layouts_change_after_preparing(written):
    values = floats((1, 2, 3, 4))
    turned = values.transpose(0, 3, 1, 2)
    nodes = [Node("NEG", [variable(values)], Tensor(np.float32, shape=values.shape))]
    with Session(written(build_model(nodes))) as session:
        session.prepare()
        for _ in range(2):
            session.set_input_layout(0, CHANNELS_FIRST)
            assert session.shape("input") == turned.shape
            np.testing.assert_array_equal(session.infer(turned), -values)
        session.set_output_layout(0, CHANNELS_FIRST)
        np.testing.assert_array_equal(session.infer(turned), -turned)
        session.set_input_layout(0, CHANNELS_LAST)
        assert session.shape("input") == values.shape
        np.testing.assert_array_equal(session.infer(values), -turned)


def test_a_short_buffer_is_left_alone_where_outputs_are_internal(written):
    values = floats((4,))
    nodes = [Node("NEG", [variable(values)], Tensor(np.float32, shape=(4,)))]
    buffer, found = np.zeros_like(values), POINTER(c_float)()
    with Session(written(build_model(nodes))) as session:
        session.set_prepare_config(INTERNAL_OUTPUT_ALLOC, None)
        session.prepare()
        session.set_input(0, 0, values, c_size_t(values.nbytes))
        session.set_output(0, 0, buffer, c_size_t(buffer.nbytes - 1))
        session.run()
        session.get_output(0, TensorInfo(), ctypes.byref(found))
        np.testing.assert_array_equal(found[:4], -values)
        assert not buffer.any()
        np.testing.assert_array_equal(session.infer(values), -values)


def test_types_are_translated_or_refused(written):
    kinds = [np.float32, np.int32, np.uint8, np.bool, np.uint8, np.int64, np.int8, np.int16]
    tensors = [tensor(kind, (2,), scale=1 if n == 2 else None) for n, kind in enumerate(kinds)]
    others = [tensor(np.float16, (2,)), tensor(np.float32, (1,) * 7)]
    with Session(written(echo_model(*tensors, *others))) as session:
        info = TensorInfo()
        for index in range(len(kinds)):
            session.input_tensorinfo(index, info)
            assert info.dtype == index
        for index in len(kinds), len(kinds) + 1:
            session.output_tensorinfo(index, info, status=ERROR)
        session.set_input_type(1, 0, status=ERROR)


def test_inputs_change_their_shapes_together(written):
    first, second = floats((3, 2), 1), floats((3, 2), 2)
    nodes = [Node("SUB", [variable(first[:2]), variable(second[:2])], Tensor(np.float32))]
    with Session(written(build_model(nodes))) as session:
        session.prepare()
        found = np.zeros_like(first)
        for index, values in enumerate([first, second]):
            session.reshape(values.shape, index)
            session.set_input(index, 0, values, c_size_t(values.nbytes))
        session.set_output(0, 0, found, c_size_t(found.nbytes))
        session.run()
    np.testing.assert_array_equal(found, first - second)


def test_signatures_share_state_and_keep_their_shapes(written):
    model = Model()
    store, load = model.main, model.graph()
    stored = store.input(shape=(3,))
    store.node("ASSIGN_VARIABLE", [store.handle("kept"), stored])
    store.returns(store.apply("NEG", stored, shape=(3,)))
    kept = load.apply("READ_VARIABLE", load.handle("kept"), shape=(3,))
    load.input(shape=(3,))
    load.returns(load.apply("MUL", kept, load.input(shape=(-1, 1))))
    model.name("store", store)
    model.name("load", load)
    with Session(written(model.model)) as session:
        session.configure_signature("load")
        index = c_uint32()
        session.input_tensorindex("x1", index)
        session.reshape((2, 1), index.value)
        session.set_input_layout(0, CHANNELS_FIRST, status=ERROR)
        session.prepare()
        for values in floats((2, 3)):
            np.testing.assert_array_equal(session.infer(values), -values)
            session.set_signature_run("load")
            factors = np.float32([[2], [10]])
            np.testing.assert_array_equal(session.infer(values, factors), factors * values)
            session.set_signature_run("store")


@pytest.mark.parametrize("key", [DUMP_MINMAX, TRACE])
def test_variables_outlast_a_new_run_configuration(written, tmp_path, monkeypatch, key):
    monkeypatch.setenv("WORKSPACE_DIR", str(tmp_path))
    model = Model()
    main, start = model.main, model.graph()
    start.node("ASSIGN_VARIABLE", [start.handle("sum"), start.constant(np.float32([1, 2, 3]))])
    main.node("CALL_ONCE", [], initSubgraphIndex=start.number)
    before = main.apply("READ_VARIABLE", main.handle("sum"), shape=(3,))
    after = main.apply("ADD", before, main.input(shape=(3,)), shape=(3,))
    main.node("ASSIGN_VARIABLE", [main.handle("sum"), after])
    main.returns(after)
    tens = np.float32([10, 10, 10])
    with Session(written(model.model)) as session:
        session.prepare()
        np.testing.assert_array_equal(session.infer(tens), [11, 12, 13])
        session.set_execute_config(key, None)
        np.testing.assert_array_equal(session.infer(tens), [21, 22, 23])


class Operand(Structure):
    _fields_ = (("info", TensorInfo), ("data", POINTER(c_float)))

    def values(self):
        return np.ctypeslib.as_array(self.data, self.info.dims[: self.info.rank])


class Operands(Structure):
    _fields_ = (
        ("input_count", c_size_t),
        ("inputs", POINTER(Operand)),
        ("output_count", c_size_t),
        ("outputs", POINTER(Operand)),
    )


def test_a_custom_kernel_gets_each_nodes_operands_and_options(written):
    @ctypes.CFUNCTYPE(None, POINTER(Operands), c_void_p, c_size_t)
    def scaled_sum(pointer, options, size):
        operands = pointer.contents
        total = sum(operand.values() for operand in operands.inputs[: operands.input_count])
        operands.outputs[0].values()[:] = sum(ctypes.string_at(options, size)) * total

    values = floats((2, 3))
    source, middle, result = (Tensor(np.float32, shape=(2, 3)) for _ in range(3))
    source.values = values
    nodes = [
        Node("ScaledSum", [source], middle, custom_options=bytes([2])),
        Node("ScaledSum", [middle, source, source], result, custom_options=bytes([1, 3])),
    ]
    with Session(written(build_model(nodes))) as session:
        session.register_custom_op_info("ScaledSum", ctypes.pointer(scaled_sum))
        session.prepare()
        np.testing.assert_array_equal(session.infer(values), 16 * values)


def test_an_onnx_model_is_not_exported_as_circle(tmp_path, capfd):
    (tmp_path / "model.onnx").write_bytes(waves().SerializeToString())
    with Session(tmp_path / "model.onnx") as session:
        session.train_set_traininfo(TrainInfo(0.01, 4, 2, 1, 2, -1))
        session.train_prepare()
        session.train_export_circleplus(tmp_path / "trained.circle", status=ERROR)
    assert "does not convert to or from ONNX" in capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


@pytest.mark.parametrize(
    ("info", "recipe"),
    [
        (TrainInfo(0.01, 4, 2, 1, 2, -1), Recipe("cross-entropy", "adam", 0.01, 4)),
        (TrainInfo(0.05, 4, 1, 2, 1, 1), Recipe("mse", "sgd", 0.05, 4, 1, (2, 3), summed=True)),
    ],
    ids=["adam on all", "sgd on the last"],
)
def test_training_follows_numpy(written, tmp_path, info, recipe):
    network = Network(softmax=recipe.loss != "mse")
    x, classes = samples(12)
    y = np.eye(network.classes, dtype=np.float32)[classes]
    losses, parameters = recipe.train(network, x, y)
    loss = c_float()
    with Session(written(network.model())) as session:
        session.train_set_traininfo(info)
        session.train_prepare()
        for step, expected in enumerate(losses):
            session.train_set_input(0, x[4 * step :], None)
            session.train_set_expected(0, y[4 * step :], None)
            session.train(1)
            session.train_get_loss(0, loss)
            assert loss.value == pytest.approx(expected, rel=1e-4)
        session.train_export_circleplus(tmp_path / "trained.circle")
    scores = forward(parameters, x[:1])[1]
    expected = np.exp(scores) / np.exp(scores).sum() if network.softmax else scores
    with Session(tmp_path / "trained.circle") as session:
        stated = TrainInfo()
        session.train_get_traininfo(stated)
        assert bytes(stated) == bytes(info)
        session.prepare()
        assert_close(session.infer(x[:1]), expected.astype(np.float32), 0, "export")


def test_training_adds_no_bias(written):
    """The case and the losses of ONE's OneOp_FullyConnected_OptionalBias."""
    x, y = np.float32([[1, 3], [2, 1]]), np.float32([2, 1, 5, 5] * 3 + [2, 1, 5, 6])
    inputs = [variable(x[:1]), constant(np.zeros((8, 2), np.float32)), None]
    nodes = [Node("FULLY_CONNECTED", inputs, Tensor(np.float32, shape=(1, 8)))]
    loss = c_float()
    with Session(written(build_model(nodes))) as session:
        session.train_set_traininfo(TrainInfo(0.01, 2, 1, 1, 1, -1))
        session.train_prepare()
        session.train_set_input(0, x, None)
        session.train_set_expected(0, y, None)
        for expected in 14.4375, 13.9950, 13.5668:
            session.train(1)
            session.train_get_loss(0, loss)
            assert loss.value == pytest.approx(expected, abs=1e-4)


def test_last_operators_without_parameters_train_nothing(written):
    x, classes = samples(1)
    y = np.eye(3, dtype=np.float32)[classes]
    losses = [c_float(), c_float()]
    with Session(written(Network(softmax=True).model())) as session:
        session.train_set_traininfo(TrainInfo(0.5, 1, 2, 1, 1, 1))
        session.train_prepare()
        session.train_set_input(0, x, None)
        session.train_set_expected(0, y, None)
        for loss in losses:
            session.train(1)
            session.train_get_loss(0, loss)
    assert losses[0].value == losses[1].value > 0


def test_circle_plus_may_train_others_than_the_last_operators(tarsia, written, tmp_path):
    x, y = samples(4)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    files = ("--data", "x.npy", "--targets", "y.npy", "-o", "first.circle")
    options = ("--train-nodes", 0, "--store-options")
    tarsia("train", written(Network().model()), *files, *options, cwd=tmp_path)
    with Session(tmp_path / "first.circle") as session:
        stated = TrainInfo()
        session.train_get_traininfo(stated, status=INVALID_STATE)
        assert stated.trainable == -2
        session.train_prepare()


def test_litert_runs_a_model_that_was_quantised_on_the_device(written, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKSPACE_DIR", str(tmp_path))
    monkeypatch.setenv("MINMAX_DUMP", "1")
    path = tmp_path / "small.tflite"
    with Session(written(Network().model())) as session:
        session.prepare()
        for values in floats((20, 1, 6)):
            session.infer(values)
        monkeypatch.delenv("MINMAX_DUMP")
        session.set_quantization_type(1)
        session.set_quantized_model_path(path)
        session.quantize()
        session.prepare()
        values = np.uint8([[90, 110, 130, 150, 170, 100]])
        (expected,) = litert_run(path.read_bytes(), values)
        assert_close(session.infer(values), expected, 1, "quantised")
