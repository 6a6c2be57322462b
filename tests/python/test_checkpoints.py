"""Checkpoints, against a reader and a writer that follow docs/training-files.md."""

import ctypes
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from model_builder import build_model
from session import library
from training_cases import (
    F32,
    Network,
    assert_same,
    classifier,
    labelled_images,
    make_trainer,
    names,
    trainable,
)

from bench.libtarsia import TarsiaError
from bench.trainer import (
    ADAM,
    SPARSE_CROSS_ENTROPY,
    DataOrder,
    Trainer,
    TrainOptions,
    WriteFunction,
)

MAGIC = b"\x89TCKP\r\n\x1a"
DATA = Path(__file__).parent / "data"
ORDER = (100, 2**63 + 5, 7, 3, 42)
OPTIMIZERS = [{}, {"momentum": 0.9}, {"optimizer": ADAM}]


def padded(data):
    return data + bytes(-len(data) % 8)


def records_of(checkpoint):
    assert struct.unpack_from("<8sIIQ", checkpoint) == (MAGIC, 1, 0, len(checkpoint))
    assert checkpoint[-4:] == struct.pack("<I", zlib.crc32(checkpoint[:-4]))
    records, position = [], 24
    while position < len(checkpoint) - 4:
        tag, _, size = struct.unpack_from("<4sIQ", checkpoint, position)
        records.append((tag, checkpoint[position + 16 : position + 16 + size]))
        position += 16 + size + -size % 8
    return records


def sealed(data):
    return data + struct.pack("<I", zlib.crc32(data))


def file_of(records, version=1):
    body = b"".join(struct.pack("<4sIQ", tag, 0, len(data)) + padded(data) for tag, data in records)
    return sealed(struct.pack("<8sIIQ", MAGIC, version, 0, 28 + len(body)) + body)


def parameters_of(checkpoint):
    """For each name, the values and then the moments."""
    parameters = {}
    for data in (data for tag, data in records_of(checkpoint) if tag == b"PARM"):
        rank, length = struct.unpack_from("<II", data)
        *shape, name = struct.unpack_from(f"<{rank}i{length}s", data, 8)
        start = len(padded(data[: 8 + 4 * rank + length]))
        parameters[name.decode()] = np.frombuffer(data[start:], "<f4").reshape(-1, *shape)
    return parameters


def numbers_of(order):
    return tuple(getattr(order, name) for name, _ in DataOrder._fields_)


def image_trainer(steps=0, nodes=None, **options):
    trainer = make_trainer(
        nodes or classifier(), loss=SPARSE_CROSS_ENTROPY, batch_size=6, **options
    )
    for seed in range(steps):
        trainer.step(*labelled_images(6, seed=seed))
    return trainer


def line(seed=0):
    net = Network(seed)
    net.dense(net.input(1, 3), 3, 1)
    return build_model(net.nodes)


def line_trainer(model, steps=0):
    """data/version_1.checkpoint is this after one step, saved with ORDER. It must never change."""
    trainer = make_trainer(model, optimizer=ADAM, batch_size=1)
    for _ in range(steps):
        trainer.step([F32([[1, 2, 3]])], F32([[10]]))
    return trainer


def assert_refused(trainer, checkpoint, message):
    before = trainer.save()
    with pytest.raises(TarsiaError, match=message):
        trainer.restore(checkpoint)
    assert trainer.save() == before


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("options", [{}, {"classes": 5, "micro_batch_size": 2, "clip_norm": 0.5}])
def test_a_restored_trainer_continues_bit_for_bit(tmp_path, optimizer, options):
    first, second = (
        image_trainer(3, **optimizer, **options),
        image_trainer(1, **optimizer, **options),
    )
    path = tmp_path / "run.checkpoint"
    path.write_bytes(first.save(DataOrder(*ORDER)))
    assert numbers_of(second.restore(path)) == ORDER
    assert second.step_count == 3
    for seed in (10, 11):
        batch = labelled_images(5, seed=seed)
        assert first.step(*batch)[0] == second.step(*batch)[0]
    assert_same(second.values(), first.values())
    assert second.save() == first.save()


@pytest.mark.parametrize(("moments", "optimizer"), list(enumerate(OPTIMIZERS)))
def test_the_documented_layout(moments, optimizer):
    trainer = image_trainer(2, **optimizer)
    checkpoint = trainer.save(DataOrder(*ORDER))
    model, records = build_model(classifier()), records_of(checkpoint)
    assert records[:3] == [
        (b"MODL", struct.pack("<QII", len(model), zlib.crc32(model), 0)),
        (b"OPTM", struct.pack("<IIQ", optimizer.get("optimizer", 0), moments, 2)),
        (b"ORDR", struct.pack("<5Q", *ORDER)),
    ]
    assert file_of(records) == checkpoint
    parameters = parameters_of(checkpoint)
    assert list(parameters) == names(trainer)
    assert {len(arrays) for arrays in parameters.values()} == {1 + moments}
    assert_same([arrays[0] for arrays in parameters.values()], trainer.values())


def test_a_file_of_version_1_opens():
    trainer = line_trainer((DATA / "version_1.tflite").read_bytes())
    weights, bias = trainer.values()
    assert numbers_of(trainer.restore(DATA / "version_1.checkpoint")) == ORDER
    assert trainer.step_count == 1
    slope = 2 * (weights @ [1, 2, 3] + bias - 10)
    expected = [(weights, slope * [[1, 2, 3]]), (bias, slope)]
    for found, (values, gradient) in zip(
        parameters_of(trainer.save()).values(), expected, strict=True
    ):
        adam = [values - 0.001 * np.sign(gradient), 0.1 * gradient, 0.001 * gradient**2]
        np.testing.assert_allclose(found, adam, rtol=1e-4)


def test_the_learning_rate_is_the_callers():
    trainer = image_trainer(learning_rate=0.5)
    trainer.restore(image_trainer(1, learning_rate=0.125).save())
    assert trainer.options.learning_rate == 0.5


def test_damage_to_any_byte_changes_nothing():
    checkpoint, trainer = line_trainer(line(), 2).save(), line_trainer(line(), 1)
    for position in range(len(checkpoint)):
        damaged = bytearray(checkpoint)
        damaged[position] ^= 1 << position % 8
        cause = "another kind of file" if position < 8 else "damaged|truncated"
        assert_refused(trainer, bytes(damaged), cause)
        assert_refused(trainer, checkpoint[:position], "truncated" if position else "an empty file")
    assert_refused(trainer, checkpoint + b"\0", "damaged")


def test_damage_under_a_right_checksum_is_refused_or_harmless():
    checkpoint, trainer = line_trainer(line(), 2).save(), line_trainer(line(), 1)
    outcomes = set()
    for position in range(len(checkpoint) - 4):
        for byte in (0, 9, 0x80, 0xFF):
            trainer.restore(checkpoint)
            try:
                trainer.restore(
                    sealed(checkpoint[:position] + bytes([byte]) + checkpoint[position + 1 : -4])
                )
                outcomes.add("taken")
            except TarsiaError as error:
                outcomes.add(re.search("expected", str(error))[0])
                assert trainer.save() == checkpoint
    assert outcomes == {"taken", "expected"}


def test_what_later_releases_may_add():
    checkpoint, trainer = line_trainer(line(), 2).save(DataOrder(*ORDER)), line_trainer(line())
    records = records_of(checkpoint)
    assert_refused(trainer, file_of(records, version=2), "version 1, found version 2")
    assert_refused(trainer, file_of([*records, (b"NEXT", b"x")]), "needs a newer Tarsia")
    assert_refused(trainer, file_of(records[1:]), "with a MODL record, found none")
    longer = [(tag, data + b"more") for tag, data in reversed(records)]
    order = trainer.restore(file_of([(b"note", b"hello"), *longer]))
    assert trainer.save(order) == checkpoint


@pytest.mark.parametrize(
    ("saved", "restoring", "message"),
    [
        ({"nodes": classifier(has_softmax=False)}, {}, "one of another model"),
        ({"optimizer": ADAM}, {}, "SGD without momentum, found one of Adam"),
        ({}, {"momentum": 0.5}, "SGD with momentum, found one of SGD without"),
        ({"trainable": trainable(nodes=[0])}, {}, "parameter 'tensor_4', found .* trainable set"),
        ({}, {"trainable": trainable(nodes=[0])}, "trainable set, with 12 including 'tensor_4'"),
        ({"classes": 3}, {"classes": 4}, "'head/weights' to have the shape 4x16, found 3x16"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_by_name(tmp_path, saved, restoring, message):
    path = tmp_path / "other.checkpoint"
    path.write_bytes(image_trainer(**saved).save())
    assert_refused(image_trainer(**restoring), path, f"other.checkpoint: .*{message}")


def test_a_model_with_other_weights_is_another_model():
    assert_refused(line_trainer(line(1)), line_trainer(line()).save(), "another model")


def test_a_missing_file(tmp_path):
    assert_refused(line_trainer(line()), tmp_path / "absent", "absent: .*No such file")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_are_never_written(value):
    trainer = line_trainer(line())
    trainer.set_values(0, F32([np.finfo(F32).max, value, 0]))
    for write in (trainer.save, trainer.export):
        with pytest.raises(TarsiaError, match="finite values in the parameter 'tensor_1'"):
            write()
    trainer.set_values(0, F32([np.finfo(F32).max, np.finfo(F32).min, 0]))
    assert parameters_of(trainer.save())["tensor_1"][0, 0, 0] == np.finfo(F32).max


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_values_that_are_not_finite_are_never_restored(value):
    trainer = line_trainer((DATA / "version_1.tflite").read_bytes(), steps=1)
    *records, (tag, last) = records_of(trainer.save())
    spoiled = file_of([*records, (tag, last[:-4] + F32(value).tobytes())])
    assert_refused(trainer, spoiled, "expected finite numbers in the parameter")


def peak_growth(action):
    """By how many MiB the action raises the resident memory at its highest."""

    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        pytest.skip("this system cannot reset the peak of resident memory")
    before = peak()
    action()
    return peak() - before


def test_large_files_are_streamed(tmp_path):
    net = Network()
    hidden = net.input(1, 1024)
    for _ in range(10):
        hidden = net.dense(hidden, 1024, 1024)
    model, output = tmp_path / "40_MiB.tflite", tmp_path / "output"
    model.write_bytes(build_model(net.nodes))
    trainer = Trainer(
        library(), model, TrainOptions(batch_size=1, trainable=trainable(last_operators=5))
    )
    trainer.step([net.reals(1, 1024)], net.reals(1, 1024))

    def write(function):
        with output.open("wb") as file:
            put = WriteFunction(
                lambda _, start, size: file.write(ctypes.string_at(start, size)) > 0
            )
            assert function(trainer.handle, None, put, None, None) == 0

    # Half of the weights are frozen. A system may map 2 MiB for each place that is being read, and
    # a FlatBuffer has a list, a table, its vtable and its data in four.
    assert peak_growth(lambda: write(library().tarsia_trainer_export)) < 10
    assert peak_growth(lambda: write(library().tarsia_trainer_save)) < 10
    assert peak_growth(lambda: trainer.restore(output)) < 10
