"""Training ONNX models and writing them. ONNX Runtime and onnx's checker judge the results."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_networks import (
    Network,
    called,
    embedder,
    indirect,
    residual,
    samples,
    transformer,
    upsampling,
    waves,
)
from onnx_support import graph_of, node
from session import library
from train_support import COLOURS, write_photos
from train_support import Network as TfliteNetwork
from training_cases import assert_same, make_trainer, names, trainable

from bench.libtarsia import TarsiaError
from bench.trainer import Trainer, TrainOptions

pytest_plugins = ["cli_workspace"]

SPARSE_CROSS_ENTROPY = 2
CLASSIFIERS = [residual, transformer, waves, upsampling, indirect, called]
CLASSES = np.int32([0, 3, 1, 2, 1, 0])


def trainer_of(model, **options):
    options = {"batch_size": len(CLASSES), "loss": SPARSE_CROSS_ENTROPY} | options
    return make_trainer(model.SerializeToString(), **options)


def predictions(model, x):
    """ONNX Runtime's, a sample at a time."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: sample[None]})[0] for sample in x])


def cross_entropy(model, x):
    scores = np.float64(predictions(model, x))
    return np.mean(np.log(np.exp(scores).sum(1)) - scores[np.arange(len(x)), CLASSES])


def disturb(trainer):
    random = np.random.default_rng(2)
    for number, values in enumerate(trainer.values()):
        trainer.set_values(number, values + random.normal(0, 0.2, values.shape))
    return trainer


def checked(data):
    model = onnx.load_from_string(data)
    onnx.checker.check_model(model, full_check=True)
    return model


def checked_export(trainer, tolerance=1e-4, **options):
    """ONNX Runtime and a second trainer give the first one's predictions."""
    model = checked(trainer.export(**options))
    x = samples(model, 3)
    expected = trainer.evaluate([x])[1]
    again = make_trainer(model.SerializeToString()).evaluate([x])[1]
    assert np.ptp(expected) > 0
    for found in (predictions(model, x), again):
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())
    read = {name for item in model.graph.node for name in item.input}
    assert {tensor.name for tensor in model.graph.initializer} <= read | {"unread", "inner"}
    return model


def initializers(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def changed(before, after):
    old, new = initializers(before), initializers(after)
    return {name for name in new if name not in old or not np.array_equal(old[name], new[name])}


def kinds(model):
    return [item.op_type for item in model.graph.node]


# ---- Losses and gradients ----


@pytest.mark.parametrize("batch", [1, "batch"])
@pytest.mark.parametrize("network", CLASSIFIERS)
def test_a_whole_batch_has_the_loss_of_its_samples_and_it_falls(network, batch):
    model = network(batch)
    x = samples(model, len(CLASSES))
    trainer = trainer_of(model, micro_batch_size=len(CLASSES), learning_rate=0.05)
    losses = [trainer.step([x], CLASSES)[0] for _ in range(30)]
    assert losses[0] == pytest.approx(cross_entropy(model, x), rel=1e-5)
    assert losses[-1] < 0.95 * losses[0]
    exported = checked_export(trainer)
    assert trainer.evaluate([x], CLASSES)[0] == pytest.approx(cross_entropy(exported, x), rel=1e-4)
    assert (exported.graph.input, exported.graph.output) == (model.graph.input, model.graph.output)
    assert exported.opset_import == model.opset_import


@pytest.mark.parametrize("network", CLASSIFIERS)
def test_each_gradient_is_the_slope_of_the_exported_model(network):
    model = network("batch")
    x = samples(model, len(CLASSES))
    trainer = trainer_of(model, keep_gradients=True)
    trainer.set_learning_rate(0)
    trainer.step([x], CLASSES)
    for number, (values, gradient) in enumerate(
        zip(trainer.values(), trainer.gradients(), strict=True)
    ):
        norm, step, losses = np.linalg.norm(gradient), 2e-3, []
        for sign in (1, -1):
            trainer.set_values(number, values + sign * step * gradient / max(norm, 1e-6))
            losses.append(cross_entropy(onnx.load_from_string(trainer.export()), x))
        trainer.set_values(number, values)
        slope = (losses[0] - losses[1]) / (2 * step)
        assert slope == pytest.approx(norm, rel=0.01, abs=2e-4), names(trainer)[number]


def test_a_float16_model_trains_in_float32_and_keeps_its_types():
    model = residual("batch", np.float16)
    trainer = disturb(trainer_of(model))
    trainer.step([samples(model, len(CLASSES))], CLASSES)
    exported = checked_export(trainer, tolerance=1e-2)
    assert {tensor.data_type for tensor in exported.graph.initializer} == {
        TensorProto.FLOAT16,
        TensorProto.INT64,
    }
    trainer.set_values(0, trainer.values()[0] * 1e6)
    with pytest.raises(TarsiaError, match=r"fit float16 in 'stem\.weight'"):
        trainer.export()
    checked_export(disturb(trainer_of(model, classes=3)), tolerance=1e-2)


def test_a_float16_image_keeps_its_layout_for_the_loss():
    checked_export(disturb(trainer_of(embedder(dtype=np.float16), loss=0)), tolerance=1e-2)


def decoded(net, name, *shape):
    stored = net.constant(name, net.random.integers(-127, 128, shape, np.int8))
    scales = net.constant(f"{name}.scales", np.float32(net.random.uniform(1, 2, shape[0]) / 500))
    return net.apply("DequantizeLinear", stored, scales, axis=0)


def rounded(net, source):
    grid = [net.constant("step", np.float32(0.03)), net.constant("zero", np.int8(0))]
    return net.apply("DequantizeLinear", net.apply("QuantizeLinear", source, *grid), *grid)


def test_quantised_weights_of_float_layers_are_written_in_float32():
    net = Network((3, 4, 4))
    inner = net.apply("Flatten", net.apply("Conv", "x", decoded(net, "first", 5, 3, 3, 3)))
    net.apply("Gemm", inner, decoded(net, "last", 4, 20), transB=1)
    model = net.model(4)
    frozen = checked_export(disturb(trainer_of(model, trainable=trainable(last_operators=1))))
    assert kinds(frozen) == ["DequantizeLinear", "Conv", "Flatten", "Gemm"]
    assert kinds(checked_export(disturb(trainer_of(model)))) == ["Conv", "Flatten", "Gemm"]


def test_a_quantised_classifier_takes_a_fresh_head():
    net = Network((3, 4, 4))
    inner = rounded(net, net.apply("Conv", rounded(net, "x"), decoded(net, "first", 5, 3, 3, 3)))
    inner = rounded(net, net.apply("Flatten", inner))
    rounded(net, net.apply("Gemm", inner, decoded(net, "last", 4, 20), transB=1))
    exported = checked_export(disturb(trainer_of(net.model(4), classes=3)), tolerance=0.02)
    assert initializers(exported)["head/weights"].shape == (3, 20)
    assert "last" not in initializers(exported)


def test_the_scales_of_dynamically_quantised_weights_stay_frozen():
    net = Network((4,))
    net.nodes.append(node("DynamicQuantizeLinear", net.gemm("first", "x", 4, 4), "steps step zero"))
    weights = net.constant("weights", net.random.integers(-127, 128, (4, 4), np.int8))
    sums = net.apply("MatMulInteger", "steps", weights, "zero")
    scales = net.apply("Mul", "step", net.constant("scales", np.float32([1, 2, 3, 4]) / 500))
    real = net.apply("Mul", net.apply("Cast", sums, to=TensorProto.FLOAT), scales)
    net.apply("Add", real, net.weights("bias", 4))
    assert names(trainer_of(net.model(4), trainable=trainable(["bias"]))) == ["bias"]
    with pytest.raises(TarsiaError, match="a parameter that matches 'scales', found none"):
        trainer_of(net.model(4), trainable=trainable(["scales"]))


def test_a_head_reads_the_steps_of_a_quantised_operator():
    net = Network((3, 2, 2))
    grid = [net.constant("step", np.float32(0.03)), net.constant("zero", np.uint8(120))]
    weights = net.constant("last", net.random.integers(0, 256, (4, 3, 2, 2), np.uint8))
    steps = net.apply("QuantizeLinear", "x", *grid)
    steps = net.apply("QLinearConv", steps, *grid, weights, *grid, *grid)
    net.apply("Flatten", net.apply("DequantizeLinear", steps, *grid))
    exported = checked_export(disturb(trainer_of(net.model(4), classes=5)), tolerance=0.02)
    assert kinds(exported)[:3] == ["QuantizeLinear", "DequantizeLinear", "GlobalAveragePool"]


# ---- What is trained ----


def test_parameters_have_the_names_of_initializers():
    assert names(trainer_of(residual())) == [
        *("stem.weight", "stem_norm.bias", "early_norm.weight", "early_norm.bias"),
        *("depthwise.weight", "Conv_6/depthwise_conv_2d/bias", "grouped.weight", "grouped.bias"),
        *("fc.weight", "fc.bias"),
    ]


@pytest.mark.parametrize(
    ("network", "choice", "expected"),
    [
        (residual, {"last_operators": 1}, "fc.weight fc.bias"),
        (transformer, {"last_operators": 1}, "fc.weight fc.bias"),
        (transformer, {"last_operators": 2}, "out.weight out.bias fc.weight fc.bias"),
        (waves, {"last_operators": 2}, "norm.weight norm.bias fc.weight fc.bias"),
        (transformer, {"patterns": ["tokens", "q.*"]}, "tokens q.weight q.bias"),
        (indirect, {"patterns": ["turned"]}, "turned"),
        (waves, {"biases_only": True}, "first.bias norm.bias fc.bias"),
    ],
)
def test_only_the_chosen_initializers_change(network, choice, expected):
    model = network()
    trainer = disturb(trainer_of(model, trainable=trainable(**choice)))
    assert names(trainer) == expected.split()
    exported = checked_export(trainer)
    assert changed(model, exported) == set(expected.split())
    assert exported.graph.node == model.graph.node


@pytest.mark.parametrize("name", ["stem.weight", "stem_norm.bias", "early_norm.bias", "grouped.*"])
def test_a_batch_normalisation_gives_up_its_statistics_to_any_trained_part(name):
    model = residual()
    exported = checked_export(disturb(trainer_of(model, trainable=trainable([name]))))
    assert exported.graph.node == model.graph.node
    (norm,) = {name.split(".")[0] for name in changed(model, exported) if name.endswith(".mean")}
    assert not initializers(exported)[f"{norm}.mean"].any()


def test_statistics_that_normalisations_share_stay_for_the_frozen_one():
    model = residual()
    first, _, last = (item for item in model.graph.node if item.op_type == "BatchNormalization")
    for tensor in [t for t in model.graph.initializer if t.name in last.input]:
        model.graph.initializer.remove(tensor)
    last.input[1:] = first.input[1:]
    exported = checked_export(disturb(trainer_of(model, trainable=trainable(["stem.weight"]))))
    assert not changed(model, exported) & set(last.input)
    checked_export(disturb(trainer_of(model)))


def test_weights_go_back_to_where_they_came_from():
    model = indirect()
    trainer = disturb(trainer_of(model))
    exported = checked_export(trainer)
    values = initializers(exported)
    assert kinds(exported) == [k for k in kinds(model) if k not in ("Identity", "Constant", "Cast")]
    np.testing.assert_array_equal(values["shared"], trainer.values()[0])
    assert values["turned"].shape == (5, 6)
    assert {array.dtype.name for array in values.values()} == {"float32"}


def test_no_bias_is_added_on_request():
    model = residual()
    exported = checked_export(disturb(trainer_of(model, no_added_biases=1)))
    assert exported.graph.node == model.graph.node


def test_tied_uses_stay_one_initializer():
    net = Network((3, 4, 4))
    weights = net.weights("shared", 3, 3, 3, 3)
    net.apply("Conv", net.apply("Conv", "x", weights, pads=[1] * 4), weights, pads=[1] * 4)
    model = net.model(3, 4, 4).SerializeToString()
    trainer = make_trainer(model, trainable=trainable(tied=["shared"]), no_added_biases=1)
    assert names(trainer) == ["shared"]
    assert list(initializers(checked_export(disturb(trainer)))) == ["shared"]
    assert len(make_trainer(model, no_added_biases=1).parameters) == 2


def test_uses_in_different_layouts_cannot_be_tied():
    net = Network((6,))
    weights = net.weights("shared", 6, 6)
    net.apply("MatMul", net.apply("MatMul", "x", weights), net.apply("Transpose", weights))
    with pytest.raises(TarsiaError, match="the uses of 'shared' to read it alike"):
        trainer_of(net.model(6), trainable=trainable(tied=["shared"]))


def test_a_token_that_is_spread_over_the_batch_keeps_the_samples_apart():
    net = Network((2, 6), "batch")
    batch = net.apply("Shape", "x", end=1)
    sizes = net.apply("Concat", batch, net.integers(1, 6), axis=0)
    tokens = net.apply(
        "Concat", net.apply("Expand", net.weights("token", 1, 1, 6), sizes), "x", axis=1
    )
    copies = net.apply("Expand", net.view(tokens, 1, 18), net.integers(1, 2, 1))
    net.gemm("fc", net.view(copies, 36), 36, 4)
    model = net.model(4)
    x = samples(model, len(CLASSES))
    loss = trainer_of(model, micro_batch_size=3).step([x], CLASSES)[0]
    assert loss == pytest.approx(cross_entropy(model, x), rel=1e-5)


def test_what_has_no_place_in_the_file_stays_frozen():
    assert len(trainer_of(called()).parameters) == 4
    net = Network((6,))
    operands = net.weights("weights", 4, 6), net.weights("scaled", 4)
    inner = net.apply("Gemm", "x", *operands, transB=1, alpha=2.0, beta=0.5)
    inner = net.apply("Gemm", inner, net.weights("unbiased", 4, 4), transB=1, alpha=2.0)
    twice = net.weights("twice", 4)
    net.apply("Sum", inner, twice, twice)
    model = net.model(4)
    trainer = disturb(trainer_of(model))
    assert names(trainer) == ["weights", "unbiased"]
    checked_export(trainer)
    with pytest.raises(TarsiaError, match="a parameter that matches 'scaled', found none"):
        trainer_of(model, trainable=trainable(["scaled"]))


def test_a_branch_keeps_the_constant_that_it_shares():
    net = Network((4,))
    weights = net.weights("inner", 4, 4)
    branches = {
        f"{side}_branch": graph_of([node(kind, "x inner", side)], outputs=side)
        for side, kind in (("then", "MatMul"), ("else", "Gemm"))
    }
    total = net.apply("ReduceSum", "x", keepdims=0)
    condition = net.apply("Less", total, net.constant("limit", np.float32(0)))
    net.apply("MatMul", net.apply("If", condition, **branches), weights)
    model = net.model(4)
    exported = checked_export(disturb(trainer_of(model)))
    assert "inner" not in changed(model, exported)


# ---- A fresh head ----


@pytest.mark.parametrize("batch", [1, "batch"])
@pytest.mark.parametrize("network", [*CLASSIFIERS, embedder])
def test_a_fresh_head_takes_the_place_of_the_last_layer(network, batch):
    model = network(batch)
    assert names(trainer_of(model, classes=3)) == ["head/weights", "head/bias"]
    trainer = disturb(trainer_of(model, classes=3, trainable=trainable(all=True)))
    exported = checked_export(trainer)
    name = "probabilities" if network is embedder else "y"
    assert list(exported.graph.output) == [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, 3])
    ]
    assert not {"fc.weight", "fc.bias", "half", "last"} & set(initializers(exported))
    second = checked_export(disturb(trainer_of(exported, classes=5)))
    assert initializers(second)["head/weights"].shape[0] == 5
    assert kinds(second).count("Softmax") == kinds(exported).count("Softmax")


def test_an_embedder_is_pooled_over_its_pixels():
    assert trainer_of(embedder(), classes=3).values()[0].shape == (3, 7)


# ---- The file ----


def annotated():
    model = residual("batch")
    model.doc_string, model.producer_name, model.model_version = "a model", "someone", 7
    helper.set_model_props(model, {"licence": "none"})
    model.graph.doc_string = model.graph.node[0].doc_string = "a note"
    model.graph.initializer[0].doc_string = "the first weights"
    model.graph.initializer.append(numpy_helper.from_array(np.arange(300.0), "unread"))
    return model


def test_all_else_survives():
    model = annotated()
    # Field 1000, which no schema has, in the model and in its graph.
    unknown = bytes([0xC0, 0x3E, 5])
    model.MergeFromString(unknown)
    model.graph.MergeFromString(unknown)
    trainer = trainer_of(model, trainable=trainable(["fc.*", "depthwise.weight"]))
    assert trainer.export() == model.SerializeToString()
    exported = checked_export(disturb(trainer_of(model, no_added_biases=1)))
    for old, new in zip(model.graph.initializer, exported.graph.initializer, strict=True):
        new.raw_data = old.raw_data
    assert exported.SerializeToString() == model.SerializeToString()


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("network", [annotated, indirect, called])
def test_external_data_comes_inside(network, one_file, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(
        network(),
        path,
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        convert_attribute=True,
    )
    options = TrainOptions(trainable=trainable(last_operators=1))
    exported = checked_export(disturb(Trainer(library(), path, options)))
    assert b"location" not in exported.SerializeToString()
    assert path.stat().st_size > 0
    assert len(list(tmp_path.iterdir())) > 1


def test_a_file_beyond_2_gib_is_refused_before_anything_is_written(tmp_path):
    model = waves()
    for number in range(3):
        tensor = model.graph.initializer.add(name=f"large_{number}", dims=[2**28])
        tensor.data_type, tensor.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="hole")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with (tmp_path / "hole").open("wb") as hole:
        hole.truncate(2**30)
    with pytest.raises(TarsiaError, match=r"fits the 2 GiB of one \.onnx file"):
        Trainer(library(), tmp_path / "model.onnx", TrainOptions()).export()


def test_a_checkpoint_goes_on_bit_for_bit():
    model = residual()
    x = samples(model, len(CLASSES))
    first, second = (trainer_of(model, momentum=0.9) for _ in range(2))
    first.step([x], CLASSES)
    second.restore(first.save())
    assert first.step([x], CLASSES)[0] == second.step([x], CLASSES)[0]
    assert_same(first.values(), second.values())
    assert first.export() == second.export(format=b"onnx")


# ---- The command ----


def arrays(space, model):
    x = space.write("x.npy", samples(model, len(CLASSES)))
    path = space.write("model.onnx", model.SerializeToString())
    return [path, "--data", x, "--targets", space.write("y.npy", CLASSES)]


@pytest.mark.parametrize("head", [[], ["--classes", "4", "--train-all"]])
def test_the_command_trains_a_real_model(space, corpus, head):
    """Its IR version lists initializers as inputs, and a reshape has its batch baked in."""
    model = onnx.load(corpus / "models/winml/mnist.onnx")
    words = ["train", *arrays(space, model), "--micro-batch-size", "6", "--epochs", "30", *head]
    report = space.json(*words, "--learning-rate", "0.01", "-o", "trained.onnx")
    exported = checked((space.folder / "trained.onnx").read_bytes())
    assert report["epochs"][-1]["loss"] < report["epochs"][0]["loss"] / 2
    assert list(predictions(exported, samples(model, len(CLASSES))).argmax(1)) == list(CLASSES)
    assert head or kinds(exported) == kinds(model)
    assert head or initializers(exported)["Parameter193"].shape == (16, 4, 4, 10)


def test_the_command_sees_the_softmax_of_a_float16_model(space):
    net = Network((6,), dtype=np.float16)
    net.apply("Softmax", net.gemm("fc", "x", 6, 4))
    model = net.model(4)
    words = arrays(space, model)
    space.write("y.npy", np.eye(4, dtype=np.float32)[CLASSES])
    chances = predictions(model, samples(model, len(CLASSES)))[np.arange(len(CLASSES)), CLASSES]
    loss = space.json("train", *words)["epochs"][0]["loss"]
    assert loss == pytest.approx(-np.log(np.float64(chances)).mean(), rel=1e-2)


def test_the_command_resumes(space):
    words = ["train", *arrays(space, transformer("batch")), "--batch-size", "4"]
    space.call(*words, "--epochs", "4", "-o", "whole.onnx")
    space.call(*words, "--epochs", "2", "--checkpoint", "saved")
    space.call(*words, "--epochs", "4", "--checkpoint", "saved", "-o", "resumed.onnx")
    assert (space.folder / "whole.onnx").read_bytes() == (
        space.folder / "resumed.onnx"
    ).read_bytes()


def test_photos_train_a_model_that_carries_its_labels_and_normalisation(space):
    path = space.write("model.onnx", annotated().SerializeToString())
    photos = ["--data", write_photos(space.folder / "photos"), "--learning-rate", "0.1"]
    scaling = ["--mean", "123.5,116.25,-0.001", "--std", "58"]
    space.call("train", path, *photos, *scaling, "-o", "first.onnx")
    space.call("train", "first.onnx", *photos, "--epochs", "2", "-o", "second.onnx")
    model = checked((space.folder / "second.onnx").read_bytes())
    assert {entry.key: entry.value for entry in model.metadata_props} == {
        "licence": "none",
        "tarsia.input.0.normalization": "123.5 58 116.25 58 -0.00100000005 58",
        "tarsia.output.0.labels": "blue\ngreen\nred\n",
    }
    for number, (name, colour) in enumerate(COLOURS.items()):
        planes = np.float32((np.array(colour) - [123.5, 116.25, 0]) / 58).reshape(1, 3, 1, 1)
        assert predictions(model, np.tile(planes, (1, 1, 8, 8))).argmax() == number
        result = space.call("run", "second.onnx", "-i", f"photos/{name}/0.png", "--top", "1")
        assert name in result.stdout
        assert "mean 123.5,116.25,-0.001 and std 58,58,58 (from the model's" in result.stderr
    space.call("train", *arrays(space, model), "--classes", "4", "-o", "third.onnx")
    assert b"blue" not in (space.folder / "third.onnx").read_bytes()


@pytest.mark.parametrize("text", ["1", "1 0", "1 x", "1 1e99", "1 1 " * 5, "1 1.2.3", "1" * 99])
def test_a_damaged_normalisation_is_named(space, text):
    model = residual()
    helper.set_model_props(model, {"tarsia.input.0.normalization": text})
    path = space.write("model.onnx", model.SerializeToString())
    result = space.call("inspect", path, check=False)
    assert "tarsia.input.0.normalization: expected up to 4 pairs" in result.stderr + result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "out.tflite"], "expected the format onnx, found 'tflite'"),
        (["-o", "out.circle"], "does not convert to or from ONNX"),
        (["-o", "out.onnx", "--store-options"], ".circle"),
    ],
)
def test_another_format_is_refused_before_training(space, options, message):
    words = ["train", *arrays(space, waves()), "--checkpoint", "saved", *options]
    result = space.call(*words, check=False)
    assert result.returncode != 0
    assert message in result.stderr
    assert not {"saved", options[1]} & {path.name for path in space.folder.iterdir()}


def test_a_tflite_model_is_not_written_as_onnx(space):
    words = arrays(space, indirect())[1:]
    path = space.model(TfliteNetwork(classes=4).model())
    space.refuses(["train", path, *words, "-o", "out.onnx"], "does not convert to or from ONNX")
    space.refuses(["quantize", path, *words[:2], "-o", "out.onnx"], "found 'onnx'")


@pytest.mark.parametrize(
    "words",
    [
        ["quantize", "--data", "x.npy", "-o", "out.tflite"],
        ["quantize", "--data", "x.npy", "-o", "out.onnx"],
        ["plan", "--target", "litert-micro", "-o", "out.tflite"],
    ],
)
def test_other_commands_write_no_onnx_model(space, words):
    path = arrays(space, waves())[0]
    result = space.call(words[0], path, *words[1:], check=False)
    assert result.returncode == 1
    assert "expected a .tflite" in result.stderr
    assert "an onnx" in result.stderr.lower()
    assert not list(space.folder.glob("out.*"))
