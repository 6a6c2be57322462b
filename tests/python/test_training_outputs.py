"""A loss on every output, through the trainer and through libonert.so, against NumPy."""

import subprocess
from ctypes import c_float, c_size_t

import numpy as np
import pytest
from installation import WARNINGS, call
from model_builder import build_model, indices
from nnfw import ERROR, LIBRARY, ROOT, Session, TrainInfo, link_options
from package_support import litert_run
from training_cases import (
    F32,
    MEMORY_BUDGET,
    MEMORY_MIN,
    Network,
    assert_near,
    assert_same,
    make_trainer,
    trainable,
)
from two_heads import TwoHeads

from bench.libtarsia import TarsiaError
from bench.trainer import ADAM, ALL_OUTPUTS, CROSS_ENTROPY, MSE, SPARSE_CROSS_ENTROPY, SUM

RATE = 0.25
TOLERANCE = 1e-4


def trainer_of(net, **options):
    defaults = {"output": ALL_OUTPUTS, "batch_size": 7, "learning_rate": RATE}
    return make_trainer(net.model, **defaults | options)


def assert_follows(net, trainer, count=7, loss=MSE):
    for seed in range(3):
        x, targets = net.batch(count - seed, loss, seed)
        losses, gradients = net.derive(x, targets, loss)
        for name in "evaluate", "step":
            total, found, predictions = trainer.run_outputs(name, [x], targets)
            assert_near([total, *found], [sum(losses), *losses], TOLERANCE, name)
            assert_near(predictions, net.predict(x), TOLERANCE, name)
        if trainer.options.keep_gradients:
            assert_near(trainer.gradients(), gradients, TOLERANCE)
        net.descend(gradients, RATE)
        assert_near(trainer.values(), net.parameters, TOLERANCE)


@pytest.mark.parametrize("loss", [MSE, CROSS_ENTROPY, SPARSE_CROSS_ENTROPY])
@pytest.mark.parametrize(
    "outputs",
    [
        ("scores", "softmax"),
        ("softmax", "trunk", "scores"),
        ("logits", "scores", "softmax"),
        ("scores", "logits", "scores"),
    ],
    ids="-".join,
)
@pytest.mark.parametrize(
    "options",
    [
        {"micro_batch_size": 7},
        {"micro_batch_size": 3, "keep_gradients": True},
        {"memory": MEMORY_MIN, "clip_norm": 1e30},
        {"backends": "reference"},
    ],
    ids=["whole", "parts", "least", "reference"],
)
def test_the_sum_of_the_losses_is_descended(outputs, loss, options):
    net = TwoHeads(outputs)
    assert_follows(net, trainer_of(net, loss=loss, **options), loss=loss)


def test_recomputation_and_budgets_keep_the_results():
    options = {"batch_size": 64, "keep_gradients": True}
    net = TwoHeads(depth=12)
    whole = trainer_of(net, micro_batch_size=64, **options).memory.arena_bytes
    trainer = trainer_of(net, micro_batch_size=64, memory=MEMORY_MIN, **options)
    assert trainer.recomputed_nodes > 0
    assert_follows(net, trainer, 64)
    net = TwoHeads(depth=12)
    trainer = trainer_of(net, memory=MEMORY_BUDGET, arena_budget=whole // 3, **options)
    assert trainer.memory.arena_bytes <= whole // 3
    assert_follows(net, trainer, 64)


def test_a_frozen_head_has_its_loss_and_a_missing_target_has_none():
    net = TwoHeads()
    x, targets = net.batch(7)
    losses, gradients = net.derive(x, targets)
    last = trainable(last_operators=2)
    trainer = trainer_of(net, trainable=last, reduction=SUM, keep_gradients=True)
    total, found, _ = trainer.run_outputs("evaluate", [x], [None, targets[1]])
    assert_near([total, *found], [7 * losses[1], 0, 7 * losses[1]], TOLERANCE)
    assert_near(trainer.run_outputs("step", [x], targets)[1], 7 * np.array(losses), TOLERANCE)
    assert_near(trainer.gradients(), [7 * gradient for gradient in gradients[-2:]], TOLERANCE)


def test_one_chosen_output_trains_alone_by_either_call():
    net = TwoHeads()
    x, targets = net.batch(7)
    first, second = trainer_of(net, output=1), trainer_of(net, output=1)
    assert first.step([x], targets[1])[0] == second.run_outputs("step", [x], targets[1:])[0]
    assert_same(first.values(), second.values())
    net.outputs = ("softmax",)
    net.descend(net.derive(x, targets[1:])[1], RATE)
    assert_near(first.values(), net.parameters[:2] + net.parameters[4:], TOLERANCE)


def test_checkpoints_and_exports_have_every_head():
    net = TwoHeads()
    x, targets = net.batch(7)
    first, second = (trainer_of(net, optimizer=ADAM) for _ in range(2))
    first.run_outputs("step", [x], targets)
    second.restore(first.save())
    for trainer in first, second:
        trainer.run_outputs("step", [x], targets)
    assert_same(first.values(), second.values())
    net.parameters = first.values()
    assert_near(litert_run(first.export(), x[:1]), net.predict(x[:1]), TOLERANCE)


@pytest.mark.parametrize("output", [0, 1])
def test_a_bad_target_names_its_output_and_changes_nothing(output):
    net = TwoHeads()
    cases = (
        (MSE, np.inf, "step 1, sample 6: expected a finite loss"),
        (SPARSE_CROSS_ENTROPY, (3, 5)[output], "sample 6: expected a class from 0 to"),
    )
    for loss, value, message in cases:
        trainer = trainer_of(net, loss=loss)
        x, targets = net.batch(7, loss)
        targets[output][6] = value
        with pytest.raises(TarsiaError, match=f"output {output}: {message}"):
            trainer.run_outputs("step", [x], targets)
        targets[output] = None
        with pytest.raises(TarsiaError, match=f"output {output}: expected targets"):
            trainer.run_outputs("step", [x], targets)
        assert_same(trainer.values(), net.parameters)


def test_what_needs_one_output_is_refused():
    net = TwoHeads()
    x, targets = net.batch(7)
    trainer = trainer_of(net)
    for run in trainer.step, trainer.evaluate:
        with pytest.raises(TarsiaError, match="for each of 2 outputs"):
            run([x], targets[0])
    with pytest.raises(TarsiaError, match="one trained output for the labels"):
        trainer.export("abc")
    with pytest.raises(TarsiaError, match="one output for a fresh head"):
        trainer_of(net, classes=4)


@pytest.mark.parametrize(
    ("operator", "dtype", "message"),
    [("ARG_MAX", np.int64, "expected real numbers"), ("FLOOR_MOD", F32, "in the way")],
)
def test_every_output_must_have_a_gradient(operator, dtype, message):
    net = Network()
    scores = net.dense(net.input(1, 4), 4, 3)
    operand, options = (net.bias(3), {}) if dtype is F32 else (indices([1]), {"outputType": 4})
    other = net.apply(operator, scores, operand, dtype=dtype, **options)
    model = build_model(net.nodes, [scores, other])
    make_trainer(model)
    with pytest.raises(TarsiaError, match=message):
        make_trainer(model, output=ALL_OUTPUTS)


# ---- libonert.so ----


def test_a_program_for_onert_trains_resumes_and_exports(tmp_path):
    program, source = tmp_path / "nnfw_train", ROOT / "tests" / "c" / "compat" / "nnfw_train.c"
    options = ("-std=c11", *WARNINGS, "-I", ROOT / "compat" / "include")
    call("cc", *options, source, "-o", program, *link_options(LIBRARY.parent, "onert"))
    net = TwoHeads()
    (tmp_path / "model.tflite").write_bytes(net.model)
    for seed, resumed in enumerate([[], ["checkpoint"], ["checkpoint"]]):
        x, targets = net.batch(4, seed=seed)
        data = b"".join(values.tobytes() for values in (x, *targets))
        command = [program, "model.tflite", *resumed]
        result = subprocess.run(command, input=data, capture_output=True, cwd=tmp_path, check=False)
        assert result.returncode == 0, result.stderr
        losses, gradients = net.derive(x, targets)
        found = np.split(np.frombuffer(result.stdout, F32), [1, 13, 14])
        scores, shares = (y.ravel() for y in net.predict(x))
        assert_near(found, [losses[:1], scores, losses[1:], shares], TOLERANCE)
        net.descend(gradients, RATE)
    with Session(tmp_path / "trained.circle") as session:
        session.prepare()
        shares = session.describe("output", 1)
        session.set_output(1, 0, shares, c_size_t(shares.nbytes))
        assert_near([session.infer(x[:1]), shares], net.predict(x[:1]), TOLERANCE)


def test_onert_needs_every_target_only_to_update(tmp_path):
    net, loss = TwoHeads(), c_float()
    x, targets = net.batch(4, CROSS_ENTROPY)
    losses, _ = net.derive(x, targets, CROSS_ENTROPY)
    (tmp_path / "model.tflite").write_bytes(net.model)
    with Session(tmp_path / "model.tflite") as session:
        session.train_set_traininfo(TrainInfo(RATE, 4, 2, 1, 1, -1))
        session.train_prepare()
        session.train_set_input(0, x, None)
        session.train_set_expected(1, targets[1], None)
        session.train_set_expected(2, targets[1], None, status=ERROR)
        session.train_set_output(2, 0, None, c_size_t(0), status=ERROR)
        session.train(0)
        session.train(1, status=ERROR)
        for index in 0, 2:
            session.train_get_loss(index, loss, status=ERROR)
        session.train_get_loss(1, loss)
    assert loss.value == pytest.approx(losses[1], rel=TOLERANCE)
