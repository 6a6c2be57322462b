"""`tarsia train` on arrays, against NumPy; its reports; and the plan of training."""

import os
import pty
import subprocess

import numpy as np
import pytest
from cli_support import editable, parse_json, read_to_the_end
from model_builder import Node, Tensor, constant, variable
from train_support import (
    Network,
    Recipe,
    circle,
    command,
    floats,
    forward,
    litert_outputs,
    loss_and_gradients,
    result,
    samples,
)

pytest_plugins = ["cli_workspace"]

X, Y = samples()
STEPS = ["--no-shuffle", "--batch-size", "4", "--epochs", "3", "--learning-rate", "0.05"]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-5)


def test_the_defaults_train_everything_on_every_sample(space):
    x, y = samples(70)
    report = space.json(*command(space, x, y, "--no-shuffle"))
    close(report["step_losses"], Recipe().train(Network(), x, y)[0])
    assert (report["samples"], report["validation_samples"]) == (70, 0)
    assert [entry["shape"] for entry in report["trainable"]] == [[5, 6], [5], [3, 5], [3]]
    assert report["median_step_ms"] > 0
    assert 0 < report["arena_bytes"] < report["total_bytes"] < report["peak_rss_bytes"]


@pytest.mark.parametrize(
    ("options", "recipe"),
    [
        ("", {}),
        ("--loss mse", {"loss": "mse"}),
        ("--optimizer sgd", {"optimizer": "sgd"}),
        ("--momentum 0.9", {"optimizer": "sgd", "momentum": 0.9}),
        ("--beta1 0 --beta2 0.9 --epsilon 0.01", {"betas": (0, 0.9), "epsilon": 0.01}),
        ("--weight-decay 0.5", {"decay": 0.5}),
        ("--optimizer sgd --clip-norm 0.1", {"optimizer": "sgd", "clip": 0.1}),
        ("--optimizer sgd --reduction sum", {"optimizer": "sgd", "summed": True}),
        ("--learning-rate 0", {"rate": 0}),
        ("--micro-batch-size 3", {}),
        ("--memory min --backend reference", {}),
        ("--batch-size 1000000", {"batch": 10}),
        ("--train-last 1", {"trained": (2, 3)}),
        ("--train-nodes 0-1", {"trained": (0, 1)}),
        ("--biases-only", {"trained": (1, 3)}),
        ("--trainable tensor_1 --trainable *_5", {"trained": (0, 2)}),
        ("--schedule linear", {"schedule": lambda _, share: 1 - share}),
        ("--schedule cosine", {"schedule": lambda _, share: (1 + np.cos(np.pi * share)) / 2}),
        ("--warmup-steps 4", {"schedule": lambda step, _: min(step / 4, 1)}),
    ],
)
def test_losses_and_the_export_agree_with_numpy(space, options, recipe):
    report = space.json(*command(space, X, Y, *STEPS, *options.split(), "-o", "new.tflite"))
    recipe = Recipe(**{"batch": 4, "epochs": 3, "rate": 0.05} | recipe)
    losses, parameters = recipe.train(Network(), X, Y)
    close(report["step_losses"], losses)
    close(litert_outputs(space.folder / "new.tflite", X), forward(parameters, X)[1])


@pytest.mark.parametrize(
    ("softmax", "targets", "loss"),
    [
        (False, Y, "cross-entropy"),
        (True, Y, "cross-entropy"),
        (False, floats((10, 3)), "mse"),
        (True, np.eye(3)[Y] * 0.7 + 0.1, "cross-entropy"),
        (True, np.eye(3, dtype=np.uint8)[Y], "cross-entropy"),
    ],
)
def test_the_targets_choose_the_loss(space, softmax, targets, loss):
    report = space.json(*command(space, X, targets, *STEPS, model=Network(softmax=softmax).model()))
    assert report["loss"] == loss
    recipe = Recipe(loss, batch=4, epochs=3, rate=0.05)
    close(report["step_losses"], recipe.train(Network(), X, targets)[0])


def test_whole_numbers_for_a_single_output_are_values(space):
    network = Network(classes=1)
    report = space.json(*command(space, X, Y, model=network.model()))
    close(report["step_losses"], Recipe("mse").train(network, X, Y[:, None])[0])
    assert report["epochs"][0]["accuracy"] is None


def test_shuffling_is_seeded_and_uses_each_sample_once(space):
    def losses(*options):
        words = command(space, X, Y, "--batch-size", "1", "--epochs", "2", "--learning-rate", "0")
        return np.reshape(space.json(*words, *options)["step_losses"], (2, 10)).tolist()

    first, second = losses()
    in_order = losses("--no-shuffle")[0]
    assert sorted(first) == sorted(second) == sorted(in_order)
    assert first != second != in_order != first
    assert losses("--seed", "0") == [first, second] != losses("--seed", "1")


def test_from_scratch_is_seeded(space):
    def first_loss(*options):
        return space.json(*command(space, X, Y, "--no-shuffle", *options))["step_losses"]

    fresh = first_loss("--from-scratch")
    assert first_loss() != fresh == first_loss("--from-scratch")
    assert fresh != first_loss("--from-scratch", "--seed", "5")


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_validation_data_is_measured_after_each_epoch(space, reduction):
    x, y = samples(13, seed=1)
    options = ["--validation-data", space.write("vx.npy", x), "--reduction", reduction]
    options += ["--validation-targets", space.write("vy.npy", y)]
    report = space.json(*command(space, X, Y, *STEPS, *options))
    assert len(report["epochs"]) == 3
    for epoch in report["epochs"]:
        recipe = Recipe(batch=4, epochs=epoch["epoch"], rate=0.05, summed=reduction == "sum")
        parameters = recipe.train(Network(), X, Y)[1]
        close(epoch["validation_loss"], loss_and_gradients(parameters, x, y, "entropy")[0])
        close(epoch["validation_accuracy"], np.mean(forward(parameters, x)[1].argmax(1) == y))
    assert report["validation_loss"] == report["epochs"][-1]["validation_loss"]


def test_a_split_holds_out_a_share_of_each_class_and_never_trains_on_it(space):
    x, y = floats((25, 6)), np.array([0] * 20 + [1] * 4 + [2])
    options = ["--validation-split", "0.25", "--batch-size", "1", "--learning-rate", "0"]
    report = space.json(*command(space, x, y, *options))
    each = np.array(
        [loss_and_gradients(Network().parameters(), x[[n]], y[[n]], "")[0] for n in range(25)]
    )
    held_out = np.abs(each[:, None] - report["step_losses"]).min(1) > 1e-5
    assert np.bincount(y[held_out], minlength=3).tolist() == [5, 1, 0]
    close(report["validation_loss"], each[held_out].mean())


def test_gradients_can_be_written(space):
    space.call(*command(space, X, Y, "--gradients", "g"))
    for number, expected in enumerate(loss_and_gradients(Network().parameters(), X, Y, "")[1]):
        close(np.load(space.folder / "g" / f"{number}.npy"), expected)


def test_several_inputs_go_by_order_or_by_name(space):
    first, second = variable(X[:1]), variable(X[:1])
    difference = result(6)
    model = editable([Node("SUB", [first, second], difference), *Network().nodes(difference)])
    words = command(space, X, Y, "--no-shuffle", model=model)
    other = space.write("z.npy", floats((10, 6), 3))
    for option, x in [
        (other, X - floats((10, 6), 3)),
        (f"tensor_0={other}", floats((10, 6), 3) - X),
    ]:
        losses = space.json(*words, "--data", option)["step_losses"]
        close(losses, Recipe().train(Network(), x, Y)[0])
    space.refuses(words, "expected 2 inputs", "found 1")


def test_the_loss_may_be_on_another_output(space):
    model = Network().model()
    model.subgraphs[0].outputs = [4, 7]
    words = command(space, X, Y, model=model)
    for name in ("1", "tensor_7"):
        losses = space.json(*words, "--loss-output", name)["step_losses"]
        close(losses, Recipe().train(Network(), X, Y)[0])
    space.refuses([*words, "--loss-output", "2"], "'tensor_4', 'tensor_7'", "found '2'")


def test_a_constant_with_two_uses_is_two_parameters_unless_tied(space):
    weights, middle = constant(floats((6, 6))), result(6)
    nodes = [
        Node("FULLY_CONNECTED", [variable(X[:1]), weights, None], middle),
        Node("FULLY_CONNECTED", [middle, weights, None], result(6)),
    ]

    def count_weights(*options):
        report = space.json(*command(space, X, X, *options, model=editable(nodes)))
        return sum(entry["role"] == "weight" for entry in report["trainable"])

    assert (count_weights(), count_weights("--tie", "tensor_1")) == (2, 1)


def test_arrays_set_dynamic_axes_and_each_position_may_have_a_class(space):
    weights = floats((3, 1, 1, 2))
    source = variable(np.zeros((1, 1, 1, 2), np.float32))
    source.overrides = {"shapeSignature": [-1, -1, -1, 2]}
    inputs = [source, constant(weights), constant(np.zeros(3, np.float32))]
    model = editable([Node("CONV_2D", inputs, Tensor(np.float32), {"strideH": 1, "strideW": 1})])
    x, y = floats((5, 4, 7, 2)), np.random.default_rng(0).integers(3, size=(5, 4, 7))
    report = space.json(*command(space, x, y, model=model))
    scores = x @ weights.reshape(3, 2).T
    logs = scores - np.log(np.exp(scores).sum(-1, keepdims=True))
    close(report["step_losses"], [-np.take_along_axis(logs, y[..., None], -1).mean()])
    close(report["epochs"][0]["accuracy"], np.mean(scores.argmax(-1) == y))


def test_a_fresh_head_is_trained_alone_and_gets_the_labels(space):
    labels = space.write("labels.txt", "low\nhigh\n")
    y = (X[:, 0] > 0).astype(np.int8)
    words = command(space, X, y, "--classes", "2", "--labels", labels, "-o", "new.tflite")
    report = space.json(*words)
    assert [entry["node"] for entry in report["trainable"]] == [None, None]
    close(report["step_losses"][0], np.log(2))
    run = space.json("run", "new.tflite", "-i", space.write("one.npy", X[:1]))
    assert sorted(entry["label"] for entry in run["outputs"][0]["top"]) == ["high", "low"]
    close(space.json(*words, "--train-all")["pretrained_learning_rate"], 1e-4)
    options = ["--train-all", "--learning-rate", "0.5", "--pretrained-rate-factor", "0.5"]
    close(space.json(*words, *options)["pretrained_learning_rate"], 0.25)


def test_a_circle_plus_model_gives_defaults_that_options_override(space):
    stored = ["--optimizer", "sgd", "--loss", "mse", "--train-last", "1", "--schedule", "linear"]
    space.call(*command(space, X, Y, *STEPS, *stored, "--store-options", "-o", "plus.circle"))
    words = command(space, X, Y, model=(space.folder / "plus.circle").read_bytes())
    report = space.json(*words)
    assert (report["optimizer"], report["loss"], report["batch_size"]) == ("sgd", "mse", 4)
    assert (len(report["epochs"]), len(report["trainable"])) == (3, 2)
    close(report["learning_rate"], 0.05)
    options = ["--optimizer", "adam", "--loss", "cross-entropy", "--epochs", "1", "--train-all"]
    report = space.json(*words, *options, "--batch-size", "5")
    assert (report["optimizer"], report["loss"]) == ("adam", "cross-entropy")
    assert (len(report["step_losses"]), len(report["trainable"])) == (2, 4)


@pytest.mark.parametrize(("name", "identifier"), [("a.tflite", b"TFL3"), ("a.bin", b"CIR0")])
def test_the_extension_chooses_the_format(space, name, identifier):
    space.call(*command(space, X, Y, "-o", name, model=circle(Network().model())))
    assert (space.folder / name).read_bytes()[4:8] == identifier


def test_the_text_states_parameters_and_memory_before_the_epochs(space):
    result = space.call(*command(space, X, Y, *STEPS, "--validation-split", "0.3", "--profile"))
    phrases = ["53 values in 4 parameters", "tensor_5", "of arena", "epoch 1/3", "validation loss"]
    places = [result.stdout.index(phrase) for phrase in [*phrases, "kernel", "peaked at"]]
    assert places == sorted(places)
    assert result.stderr == ""


def test_a_long_list_of_parameters_is_cut_unless_asked_for(space):
    tensors = [variable(X[:1]), *(result(6) for _ in range(10))]
    nodes = [
        Node("FULLY_CONNECTED", [tensors[n], constant(floats((6, 6), n)), None], tensors[n + 1])
        for n in range(10)
    ]
    words = ["plan", space.model(editable(nodes))]
    assert "and 8 more" in space.call(*words, "--train").stdout
    assert space.call(*words, "--list-parameters").stdout.count("\n  node ") == 20


def test_a_terminal_gets_a_progress_bar_that_is_taken_away(space, binary):
    terminal, line = pty.openpty()
    words = [binary, *command(space, X, Y, *STEPS, "--json")]
    done = subprocess.run(words, cwd=space.folder, stdout=subprocess.PIPE, stderr=line, check=True)
    os.close(line)
    shown = read_to_the_end(terminal)
    os.close(terminal)
    assert shown.startswith("\repoch 1/3 [########............]  40%")
    assert shown.endswith("\r\x1b[K")
    assert len(parse_json(done.stdout)["step_losses"]) == 9


def test_the_plan_states_the_memory_that_training_takes(space):
    options = ["--batch-size", "8", "--micro-batch-size", "2", "--threads", "1"]
    words = command(space, X, Y, *options)
    trained = space.json(*words)
    plan = space.json("plan", "model.tflite", *options, "--html", "plan.html")
    for key in ("arena_bytes", "state_bytes", "trainable", "micro_batch_size", "recomputed_nodes"):
        assert plan[key] == trained[key] == space.json("plan", *words[1:])[key]
    assert plan["state_bytes"] >= 3 * 53 * 4
    assert max(entry["offset"] + entry["bytes"] for entry in plan["buffers"]) <= plan["arena_bytes"]
    assert "adam" in (space.folder / "plan.html").read_text()
    assert "micro-batches of" in space.call("plan", "model.tflite", "--train").stdout
    assert "trainable" not in space.json("plan", "model.tflite")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("train m", "expected --data"),
        ("train m --data x.npy", "expected --targets"),
        ("train m --data . --targets y", "not for a folder"),
        ("train m --data x --loss hinge", "mse, cross-entropy"),
        ("train m --data x --learning-rate -1", "from 0 up"),
        ("train m --data x --learning-rate nan", "from 0 up"),
        ("train m --data x --learning-rate 0,01", "found '0,01'"),
        ("train m --data x --momentum 1", "below 1"),
        ("train m --data x --classes 1", "from 2"),
        ("train m --data x --batch-size 0", "from 1"),
        ("train m --data x --seed -1", "from 0 up"),
        ("train m --data x --train-nodes 4-2", "3,10-12"),
        ("train m --data x --checkpoint-every 5", "expected --checkpoint"),
        ("train m --data x --validation-data x --validation-split 0.1", "found both"),
        ("train m --data x --float-io", "unknown option"),
        ("plan m --train --float-io", "not for training"),
        ("plan m --classes 3 --target litert-micro", "not for training"),
    ],
)
def test_wrong_usage(space, words, phrase):
    space.write("x.npy", X)
    space.refuses(words.split(), phrase, status=2)
