"""Misuse of the Python package, threads, signals and forks. A crash fails only its own test."""

import contextlib
import gc
import importlib
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tarsia
from onnx import helper
from python_support import (
    BOOL,
    FLOAT,
    FOR_EVER,
    WEIGHTS,
    assert_product,
    branching,
    counting,
    dense,
    isolated,
    pack,
    rows,
)

REFUSALS = (tarsia.Error, TypeError, ValueError, OverflowError, OSError)
# Large enough for a run to be shared among threads.
WIDE = np.random.default_rng(0).standard_normal((4, 2048)).astype(np.float32)


def misaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


def once_busy(worker, action):
    """Acts on another thread, which gets a turn only if the call releases the GIL."""

    def wait():
        while not worker._handle.is_busy():
            time.sleep(0.001)
        time.sleep(0.05)
        action()

    threading.Thread(target=wait, daemon=True).start()


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


def in_child(action):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@isolated
def test_closed_objects_refuse_every_call():
    with tarsia.load(dense()).session() as session, tarsia.Trainer(dense()) as trainer:
        session.run(rows(1))
    for call in (
        lambda: session.run(rows(1)),
        lambda: session.run(rows(2)),
        lambda: session.select(None),
        lambda: session.memory,
        session.invoke,
        session.reset,
        session.input_buffer,
        lambda: trainer.predict(rows(1)),
        trainer.get_weights,
        trainer.save,
        trainer.export,
    ):
        with pytest.raises(tarsia.InvalidArgumentError, match="closed"):
            call()
    session.cancel()
    session.close()


@isolated
def test_arrays_outlive_a_resize_their_session_and_the_models_bytes():
    contents = bytearray(branching())
    session = tarsia.load(contents).session(keep=["hidden", "a"], shapes={0: [9], 1: [9]})
    contents.clear()
    a = rows(9)[:, 0]
    session.input_buffer("a")[:] = a
    session.invoke()
    held = [session.input_buffer("a"), session.output_buffer(0), session.output_buffer(1)]
    session.run(a.copy(), np.zeros(9))
    held += [session.tensor("a"), session.tensor("hidden")]
    session.run(*rows(5000).T[:2])
    session.close()
    del session
    gc.collect()
    for found, expected in zip(held, [a, a, np.nonzero(a > 0), a, np.maximum(a, 0)], strict=True):
        np.testing.assert_array_equal(found, expected)
        found[...] = 0


@isolated
def test_every_layout_of_an_array_gives_the_same_result():
    x = rows(6)
    model, trainer = tarsia.load(dense()), tarsia.Trainer(dense())
    for form in (
        np.asfortranarray(x),
        np.repeat(x, 2, 1)[:, ::2],
        x[::-1],
        np.broadcast_to(x[0], x.shape),
        np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        misaligned(x),
        x.astype(">f4"),
        x.astype(np.float64),
        np.ma.masked_array(x),
        x.tolist(),
        memoryview(x),
    ):
        assert_product(model.run(form), form)
        assert_product(trainer.predict(form), form)


@isolated
def test_wrong_types_are_refused():
    model, trainer = tarsia.load(dense()), tarsia.Trainer(dense())
    arrays = [np.zeros((1, 4), kind) for kind in ("O", "U2", "c8", "M8[s]", "i2,i2")]
    for value in (None, "text", b"bytes", object(), {"z": 1}, [[1], [1, 2]], *arrays):
        for call in (model.run, trainer.predict, trainer.set_weights, trainer.restore, tarsia.load):
            with pytest.raises(REFUSALS):
                call(value)
    assert_product(model.run(rows(1)), rows(1))


@isolated
def test_interface_of_a_type_that_numpy_lacks():
    from onnx import TensorProto, helper
    from subgraphs import HANDLE, Model

    cast = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)
    models = [
        pack([cast], {"x": (kind, [4])}, {"y": (TensorProto.FLOAT, [4])})
        for kind in (TensorProto.BFLOAT16, TensorProto.INT4, TensorProto.STRING)
    ]
    passing = Model()
    passing.main.returns(passing.main.input(HANDLE))
    for contents in (*models, passing.pack()):
        with contextlib.suppress(tarsia.Error):
            tarsia.load(contents).session().invoke()
        with pytest.raises(tarsia.Error):
            tarsia.load(contents).run(np.ones(4, np.float32))


@isolated
def test_threads_take_turns_on_a_session_and_a_trainer():
    model, trainer = tarsia.load(dense(WIDE), threads=2), tarsia.Trainer(dense())

    def work(seed):
        x = rows(1 + seed % 11, seed)
        assert_product(model.run(x), x, WIDE)
        trainer.step(x, x @ WEIGHTS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(400)))
    assert trainer.steps == 400


@pytest.mark.parametrize("action", ["close", "cancel"])
@isolated
def test_another_thread_ends_a_run(action):
    session = tarsia.load(counting()).session()
    once_busy(session, getattr(session, action))
    with pytest.raises(tarsia.CancelledError):
        session.run(FOR_EVER)


@isolated
def test_interpreter_exits_during_a_daemons_run():
    session = tarsia.load(counting()).session(threads=2)
    threading.Thread(target=session.run, args=[FOR_EVER], daemon=True).start()
    while not session._handle.is_busy():
        time.sleep(0.001)


@isolated
def test_ctrl_c_stops_a_run_and_a_fit():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    session = tarsia.load(counting()).session(threads=2)
    once_busy(session, interrupt)
    with pytest.raises(KeyboardInterrupt):
        session.run(FOR_EVER)
    assert session.run(5) == 5

    trainer = tarsia.Trainer(dense(WIDE))
    once_busy(trainer, interrupt)
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(rows(64), rows(64) @ WIDE, epochs=FOR_EVER)
    assert trainer.evaluate(rows(2), rows(2) @ WIDE).loss < 1e-6


@isolated
def test_programs_own_signal_handler_leaves_the_run_alone():
    events = []
    signal.signal(signal.SIGINT, lambda *_: events.append("signal"))
    session = tarsia.load(counting()).session()

    def signal_and_cancel():
        interrupt()
        time.sleep(0.1)
        events.append("cancel")
        session.cancel()

    once_busy(session, signal_and_cancel)
    with pytest.raises(tarsia.CancelledError):
        session.run(FOR_EVER)
    assert events == ["cancel", "signal"]


@isolated
def test_forked_child_runs_closes_or_drops_what_it_inherits():
    x = rows(64)
    model = tarsia.load(dense(WIDE), threads=3)
    held = [model.session(), tarsia.Trainer(model, optimizer="adam")]
    held[0].run(x)
    held[1].fit(x, x @ -WIDE)
    held[1].learning_rate = 0.5
    twin = tarsia.Trainer(model, optimizer="adam", learning_rate=0.5)
    twin.restore(held[1].save())
    expected = twin.fit(x, x @ -WIDE)

    def use():
        assert_product(held[0].run(x), x, WIDE)
        assert_product(model.run(x), x, WIDE)
        assert held[1].fit(x, x @ -WIDE) == expected

    in_child(use)
    in_child(lambda: in_child(use))
    in_child(lambda: [each.close() for each in held])
    in_child(held.clear)
    use()


@isolated
def test_forked_child_goes_on_from_the_parents_state():
    from test_control_flow import accumulator

    session = tarsia.load(accumulator().pack()).session(threads=2)
    before, _ = session.run(rows(1)[0])
    session.select("peek")
    in_child(lambda: np.testing.assert_array_equal(session.run(), before + rows(1)[0]))


@isolated
def test_fork_while_other_threads_run_and_make_sessions():
    session = tarsia.load(counting()).session(threads=2)
    models = [tarsia.load(dense(WIDE))]

    def make_sessions():
        while True:
            models[0] = tarsia.load(contents, threads=2)
            models[0].session().close()

    def use():
        assert session.run(3) == 3
        assert_product(models[0].run(rows(2)), rows(2), WIDE)

    contents = dense(WIDE)
    threading.Thread(target=session.run, args=[FOR_EVER], daemon=True).start()
    threading.Thread(target=make_sessions, daemon=True).start()
    for _ in range(10):
        in_child(use)


@isolated
def test_fork_while_another_threads_run_packs_weights():
    """A product whose shape depends on data is prepared within the run."""
    weights = np.tile(WIDE, 128)
    nodes = [
        helper.make_node("Compress", ["x", "wanted"], ["chosen"], axis=0),
        helper.make_node("MatMul", ["chosen", "w"], ["y"]),
    ]
    inputs = {"x": (FLOAT, [2, 4]), "wanted": (BOOL, [2])}
    contents = pack(nodes, inputs, {"y": (FLOAT, [None, None])}, w=weights)

    def fork_after(seconds):
        model = tarsia.load(contents, threads=1)
        session = model.session()
        thread = threading.Thread(target=session.run, args=[rows(2), [True, True]])
        thread.start()
        time.sleep(seconds)
        in_child(lambda: assert_product(model.run(rows(2), [True, True]), rows(2), weights))
        thread.join()

    for turn in range(10):
        fork_after(turn * 2e-4)


@isolated
def test_forks_after_the_package_is_imported_again():
    for name in [name for name in sys.modules if name.partition(".")[0] == "tarsia"]:
        del sys.modules[name]
    model = importlib.import_module("tarsia").load(dense())
    signal.alarm(60)
    for _ in range(2):
        in_child(lambda: assert_product(model.run(rows(2)), rows(2)))
        model.session().close()


@pytest.mark.parametrize("first_use", ["session", "plan"])
@isolated
def test_forked_child_is_refused_the_parents_device(first_use):
    model = tarsia.load(dense(), backends="opencl")
    if first_use == "plan":
        model.plan()
    else:
        model.run(rows(2))

    def use():
        with pytest.raises(tarsia.UnsupportedError, match="spawn"):
            model.run(rows(2))
        assert_product(model.session(backends="cpu").run(rows(2)), rows(2))

    in_child(use)


@pytest.mark.parametrize("seed", range(2))
@isolated
def test_random_calls(seed):
    from test_control_flow import accumulator

    pick = random.Random(seed).choice
    contents = [
        dense(),
        branching(),
        accumulator().pack(),
        accumulator([-1], "CONCATENATION").pack(),
    ]
    models = [tarsia.load(each, threads=2) for each in contents]
    sessions, trainers, arrays = [models[0].session()], [tarsia.Trainer(models[0])], [rows(1)]
    odd = [None, -1, 0, 1, 3, 2**31, 2**70, 0.5, float("nan"), True, "", "x", "a\0", "\udc80", b"x"]
    odd += ["add", "peek", "min", "all", "hidden", [], [1], ["hidden"], (2, 4), [1] * 9, {}]

    def array():
        x = rows(pick([0, 1, 4, 40]))
        return pick([x, x[:, 0], x[:, :3], misaligned(x), x.astype(int), pick(arrays), pick(odd)])

    def shapes():
        return pick([{pick([0, 1, "x", "a", 9]): pick(odd)}, {0: (3, 4)}, pick(odd)])

    def options(kind):
        names = [name for name in kind.__annotations__ if name not in ("weight_file", "backends")]
        return {pick(names): pick(odd), "shapes": pick([None, None, shapes()])}

    def keep(group, new):
        group[:] = [*group[-3:], new]

    calls = [
        lambda: keep(sessions, pick(models).session(**options(tarsia.Options))),
        lambda: keep(sessions, models[1].session(keep=range(len(models[1].tensors)))),
        lambda: keep(trainers, tarsia.Trainer(pick(models), **options(tarsia.TrainOptions))),
        lambda: keep(trainers, tarsia.Trainer(models[0], loss="sparse_cross_entropy")),
        lambda: pick(sessions + models).run(*[array() for _ in range(pick([0, 1, 1, 2]))]),
        lambda: pick(sessions).run(*[pick([array(), rows(3)[:, 0]])] * 2),
        lambda: pick(sessions).invoke(),
        lambda: pick(sessions).resize(shapes()),
        lambda: pick(sessions).select(pick(odd)),
        lambda: pick(sessions).reset(),
        lambda: pick(sessions).plan.svg(),
        lambda: pick(sessions + trainers).close(),
        lambda: keep(arrays, pick(sessions).input_buffer(pick([0, pick(odd)]))),
        lambda: keep(arrays, pick(sessions).output_buffer(pick([0, 1, pick(odd)]))),
        lambda: keep(arrays, pick(sessions).tensor(pick(["hidden", pick(odd)]))),
        lambda: pick(arrays).fill(1),
        lambda: pick(models).plan(**options(tarsia.Options)),
        lambda: pick(models).constant(pick(odd), pick([0, pick(odd)])),
        lambda: pick(models).nodes(pick(odd)),
        lambda: pick(trainers).step(*pick([(array(), array()), (rows(2), [0, 1])])),
        lambda: pick(trainers).fit(rows(4), pick([array(), [0, 1, 2, 0]])),
        lambda: pick(trainers).predict(array()),
        lambda: pick(trainers).set_weights(pick([pick(trainers).get_weights(), [array()]])),
        lambda: pick(trainers).restore(pick(trainers).save()[: pick([None, 0, 50])]),
        lambda: pick(trainers).export(**pick([{}, {pick(["format", "labels"]): pick(odd)}])),
        lambda: setattr(pick(trainers), "learning_rate", pick(odd)),
        lambda: tarsia.plan_buffers([(pick(odd), 0, 2), (4, 1, pick([3, pick(odd)]))]).svg(),
    ]
    succeeded = set()
    for _ in range(6000):
        with contextlib.suppress(*REFUSALS):
            (call := pick(calls))()
            succeeded.add(call)
    assert [index for index, call in enumerate(calls) if call not in succeeded] == []
    assert_product(models[0].run(rows(2)), rows(2))


def test_a_memory_limit_holds_for_sessions_and_copies():
    nodes = [helper.make_node("Neg", ["x"], ["t"]), helper.make_node("MatMul", ["t", "w"], ["y"])]
    contents = pack(nodes, {"x": (FLOAT, ["n", 4])}, {"y": (FLOAT, ["n", 3])}, w=-WEIGHTS)
    model = tarsia.load(contents, memory_limit=1 << 20, fusion="none")
    for each in model, pickle.loads(pickle.dumps(model)):
        with pytest.raises(tarsia.OutOfMemoryError, match="the memory limit of 1048576 bytes"):
            each.run(np.ones((1 << 16, 4), np.float32))
        np.testing.assert_allclose(each.run(np.eye(4, dtype=np.float32)), WEIGHTS, rtol=1e-6)
    with pytest.raises(tarsia.OutOfMemoryError, match="the memory limit of 100 bytes"):
        tarsia.load(dense(), memory_limit=100)
    with pytest.raises(tarsia.InvalidArgumentError, match="memory_limit"):
        tarsia.load(dense(), memory_limit=-1)
