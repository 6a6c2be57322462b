"""The Python package's results, beside NumPy's and LiteRT's."""

import json
import multiprocessing
import pickle
import shutil
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
import tarsia
from ai_edge_litert.interpreter import Interpreter
from cli_support import echo_model, pack, tensor
from installation import EXAMPLES, call
from package_support import litert_run, package_files, zip_bytes
from python_support import WEIGHTS, assert_product, branching, dense, rows
from test_control_flow import accumulator

CLASSIFIER = EXAMPLES / "fashion-mnist" / "model.tflite"
IMAGE = np.random.default_rng(0).integers(-128, 128, (1, 28, 28, 1), np.int8)


def test_describes_and_runs_a_model_as_litert_does():
    model, oracle = tarsia.load(CLASSIFIER), Interpreter(str(CLASSIFIER))
    details = oracle.get_input_details() + oracle.get_output_details()
    for found, expected in zip(model.inputs + model.outputs, details, strict=True):
        assert (found.name, found.index) == (expected["name"], expected["index"])
        assert (found.dtype, found.shape) == (expected["dtype"], tuple(expected["shape"]))
        pair = (*found.quantization.scales, *found.quantization.zero_points)
        assert pair == expected["quantization"]
    assert (model.format, model.unsupported) == ("tflite", ())
    assert list(model.signatures["serving_default"].inputs) == ["image"]
    filters = model.nodes()[0].inputs[1]
    np.testing.assert_array_equal(model.constant(filters), oracle.get_tensor(filters))
    (expected,) = litert_run(CLASSIFIER.read_bytes(), IMAGE)
    np.testing.assert_allclose(model.run(image=IMAGE), expected, atol=1)


def test_takes_the_shapes_of_the_arrays():
    model = tarsia.load(dense())
    assert model.inputs[0].dynamic_axes == (0,)
    for count in (5, 1, 0, 70, 5):
        assert_product(model.run(rows(count)), rows(count))
    with pytest.raises(tarsia.InvalidArgumentError, match="'x'"):
        model.run(np.zeros((2, 5)))


def test_names_dynamic_outputs_and_kept_tensors():
    session = tarsia.load(branching()).session(keep=["hidden"])
    with pytest.raises(tarsia.InvalidArgumentError, match="expected a run"):
        session.tensor("hidden")
    for a, b in (rows(5).T[:2], rows(9).T[:2], np.zeros((2, 3), np.float32)):
        difference, places = session.run(b=b, a=a)
        np.testing.assert_array_equal(difference, a - b)
        np.testing.assert_array_equal(places, np.nonzero(a > b))
        np.testing.assert_array_equal(session.tensor("hidden"), np.maximum(a - b, 0))


def test_buffers_are_read_and_written_in_place():
    session = tarsia.load(dense()).session(shapes={"x": (2, 4)})
    x, y = session.input_buffer("x"), session.output_buffer()
    for seed in range(2):
        x[:] = rows(2, seed)
        session.invoke()
        assert_product(y, x)


def test_dense_array_is_not_copied():
    x = rows(100_000)
    x.flags.writeable = False
    model = tarsia.load(dense(WEIGHTS[:, :1]))
    tracemalloc.start()
    y = model.run(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert y.nbytes < peak < x.nbytes / 2


@pytest.mark.parametrize("form", [((4,), "ADD"), ((-1,), "CONCATENATION")])
def test_signatures_share_state_until_a_reset(form):
    session = tarsia.load(accumulator(*form).pack()).session(signature="peek")
    start, x = session.run(), rows(1)[0]
    session.select("add")
    session.run(x0=x)
    session.select("peek")
    expected = start + x if form[1] == "ADD" else np.concatenate([start, x])
    np.testing.assert_array_equal(session.run(), expected)
    session.reset()
    np.testing.assert_array_equal(session.run(), start)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64", "complex64"])
def test_passes_each_type_through(dtype):
    x = np.arange(3).astype(dtype)
    y = tarsia.load(pack(echo_model(tensor(dtype, [3])))).run(x)
    np.testing.assert_array_equal(y, x, strict=True)


def test_errors_have_a_class_and_the_message_of_the_library(tmp_path):
    with pytest.raises(tarsia.SystemCallError, match="absent"):
        tarsia.load(tmp_path / "absent")
    with pytest.raises(tarsia.InvalidModelError):
        tarsia.load(CLASSIFIER.read_bytes()[:500])
    with pytest.raises(tarsia.OutOfMemoryError, match="budget"):
        tarsia.load(CLASSIFIER).session(memory=64)
    with pytest.raises(tarsia.InvalidArgumentError, match="expected int8, found float64"):
        tarsia.load(CLASSIFIER).run(IMAGE / 2)
    with pytest.raises(tarsia.InvalidArgumentError, match="fit int8, found 200 to 200"):
        tarsia.load(CLASSIFIER).run(np.full(IMAGE.shape, 200, np.uint8))
    with pytest.raises(TypeError, match="found 'thread'"):
        tarsia.load(CLASSIFIER, thread=1)


def test_lists_what_is_unsupported():
    proto = onnx.load_from_string(dense())
    proto.graph.node[0].op_type = "Divine"
    model = tarsia.load(proto.SerializeToString())
    assert ["Divine" in reason for reason in model.unsupported] == [True]
    with pytest.raises(tarsia.UnsupportedError, match="Divine"):
        model.run(rows(1))


# ---- Plans ----


def test_plan_has_the_memory_that_the_command_states(binary):
    plan = tarsia.load(CLASSIFIER).plan(threads=1, memory="min")
    options = ("--threads", 1, "--memory", "min", "--json")
    report = json.loads(call(binary, "plan", CLASSIFIER, *options).stdout)
    assert plan.memory.arena_bytes == report["arena_bytes"]
    assert plan.memory.total_bytes == report["total_bytes"]
    assert len(ElementTree.fromstring(plan.svg()).findall("{*}rect/{*}title")) == len(plan.buffers)


def test_planned_buffers_do_not_overlap():
    numbers = np.random.default_rng(0).integers(1, 20, (40, 3))
    problem = [(size, begin, begin + length) for size, begin, length in numbers]
    plan = tarsia.plan_buffers([tarsia.Buffer(8, 0, 5, offset=64), *problem], alignment=4)
    uses = np.zeros((40, plan.arena_bytes), int)
    for buffer in plan.buffers:
        uses[buffer.begin : buffer.end, buffer.offset : buffer.offset + buffer.bytes] += 1
    assert (uses.max(), plan.offsets[0]) == (1, 64)
    assert uses.sum() == 40 + (numbers[:, 0] * numbers[:, 2]).sum()
    assert not any(offset % 4 for offset in plan.offsets)


def test_names_in_a_drawing_stay_text():
    name = '</title><script>alert("&")</script>'
    drawing = tarsia.plan_buffers([tarsia.Buffer(8, 0, 1, name + "\x01")])._repr_html_()
    root = ElementTree.fromstring(drawing)
    assert root.find(".//{*}script") is None
    assert root.find("{*}rect/{*}title").text.startswith(name)


# ---- Training ----


def test_step_is_gradient_descent():
    x, y = rows(8), rows(8, 2)[:, :3]
    trainer = tarsia.Trainer(dense(), learning_rate=0.1)
    error = x @ WEIGHTS - y
    assert trainer.step(x, y) == pytest.approx(np.mean(error**2), rel=1e-5)
    error *= 0.1 * 2 / error.size
    expected = x @ (WEIGHTS - x.T @ error) - error.sum(0) * (len(trainer.parameters) - 1)
    np.testing.assert_allclose(trainer.predict(x), expected, atol=1e-5)


def test_zero_learning_rate_trains_nothing():
    trainer = tarsia.Trainer(dense(), learning_rate=0)
    trainer.fit(rows(8), rows(8, 2)[:, :3])
    assert_product(trainer.predict(rows(2)), rows(2))


def test_adam_with_zero_betas_follows_the_sign_of_each_gradient():
    trainer = tarsia.Trainer(dense(), optimizer="adam", beta1=0, beta2=0, learning_rate=0.1)
    for seed in range(3):
        x, y = rows(8, seed), rows(8, seed + 3)[:, :3]
        before = trainer.get_weights()[0]
        expected = before - 0.1 * np.sign(x.T @ (trainer.predict(x) - y))
        trainer.step(x, y)
        np.testing.assert_allclose(trainer.get_weights()[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("error", "name", "value"),
    [
        (ValueError, "batch_size", 0),
        (ValueError, "classes", 0),
        (ValueError, "epsilon", 0.0),
        (ValueError, "last_operators", 0),
        (ValueError, "pretrained_rate_factor", 0),
        (ValueError, "trainable", []),
        (TypeError, "backends", ["cpu"]),
        (TypeError, "threads", 2.0),
        (TypeError, "learning_rate", "1e-3"),
    ],
)
def test_option_that_cannot_be_followed_is_named(error, name, value):
    with pytest.raises(error, match=f"expected .*{name}"):
        tarsia.Trainer(dense(), **{name: value})


def test_fit_learns_and_exports_over_the_models_own_file(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(dense())
    x = rows(301)
    y = x[:, :3].argmax(1)
    model = tarsia.load(path)
    trainer = tarsia.Trainer(model, loss="sparse_cross_entropy", learning_rate=0.5)
    history = trainer.fit(x, y, epochs=20, validation=(x, y))
    trainer.export(path)

    (logits,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(y)), y]
    assert history[-1].validation.loss == pytest.approx(losses.mean(), rel=1e-4)
    assert history[-1].validation.accuracy == pytest.approx(np.mean(logits.argmax(1) == y))
    assert history[0].accuracy < 0.9 < history[-1].accuracy
    assert_product(model.run(x), x)


def test_checkpoint_resumes_exactly_and_weights_move_between_trainers():
    x, y = rows(70), rows(70, 2)[:, :3]
    first, second, third = (tarsia.Trainer(dense(), optimizer="adam") for _ in range(3))
    first.fit(x, y)
    second.restore(first.save())
    assert first.fit(x, y) == second.fit(x, y)
    assert (second.steps, second.epochs) == (6, 2)
    third.set_weights(second.get_weights())
    np.testing.assert_array_equal(third.predict(x), first.predict(x))


def test_bad_class_is_named_by_its_place_in_the_data():
    y = np.zeros(100, int)
    y[77] = 3
    with pytest.raises(tarsia.InvalidArgumentError, match="sample 77"):
        tarsia.Trainer(dense(), loss="sparse_cross_entropy").fit(rows(100), y)


# ---- Pickling ----


def after_two_journeys(path, folder):
    pickled = pickle.dumps(tarsia.load(path, threads=3))
    shutil.rmtree(folder)
    model = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert model.plan().threads == 3
    return model


@pytest.mark.parametrize("location", [None, "weights.bin", "deeper/weights.bin"])
def test_pickled_onnx_model_needs_no_files(tmp_path, location):
    (tmp_path / "deeper").mkdir()
    external = {"save_as_external_data": bool(location), "location": location, "size_threshold": 0}
    onnx.save(onnx.load_from_string(dense()), tmp_path / "model.onnx", **external)
    assert_product(after_two_journeys(tmp_path / "model.onnx", tmp_path).run(rows(2)), rows(2))


@pytest.mark.parametrize("name", [".", "package.zip"])
def test_pickled_package_needs_no_files(tmp_path, name):
    files = package_files([CLASSIFIER.read_bytes()], ["BACKENDS=cpu"])
    (tmp_path / "metadata").mkdir()
    for path, contents in (files | {"package.zip": zip_bytes(files.items())}).items():
        (tmp_path / path).write_bytes(contents)
    model = after_two_journeys(tmp_path / name, tmp_path)
    assert model.format == "nnpackage"
    np.testing.assert_array_equal(model.run(IMAGE), tarsia.load(CLASSIFIER).run(IMAGE))


def test_model_travels_to_a_spawned_worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_product(pool.apply(tarsia.load(dense()).run, [rows(3)]), rows(3))
