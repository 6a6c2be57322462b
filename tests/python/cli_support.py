"""Models and checks for the tests of the command and the loader."""

import errno
import io
import json
import os
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from model_builder import build_model, tensor_type


def tensor(dtype, shape, name="x", scale=None, zero_point=0):
    """A dimension of -1 is dynamic."""
    entry = schema.TensorT(
        name=name,
        type=tensor_type(dtype),
        shape=[abs(size) for size in shape],
        shapeSignature=list(shape),
    )
    if scale is not None:
        entry.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
    return entry


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def echo_graph(*tensors):
    numbers = list(range(len(tensors)))
    return schema.SubGraphT(tensors=list(tensors), inputs=numbers, outputs=numbers, operators=[])


def echo_model(*tensors):
    """A model whose outputs are its inputs, which shows exactly what the command fed it."""
    return schema.ModelT(version=3, subgraphs=[echo_graph(*tensors)], buffers=[schema.BufferT()])


def editable(nodes):
    return schema.ModelT.InitFromPackedBuf(build_model(nodes))


def signature(name, subgraph, inputs, outputs):
    """`inputs` and `outputs` map names to tensor numbers."""
    return schema.SignatureDefT(
        signatureKey=name,
        subgraphIndex=subgraph,
        inputs=[schema.TensorMapT(*item) for item in inputs.items()],
        outputs=[schema.TensorMapT(*item) for item in outputs.items()],
    )


def pack(model, identifier=b"TFL3"):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())


def build_table(builder, fields):
    """Fields by number: a byte, a uint32, a string, a float array, a table, or a list of tables."""

    def build(value):
        if isinstance(value, str | bytes):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, dict):
            return build_table(builder, value)
        tables = [build(item) for item in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    offsets = {
        key: build(value) for key, value in fields.items() if not isinstance(value, int | np.uint32)
    }
    builder.StartObject(max(fields, default=0) + 1)
    for number, value in fields.items():
        if number in offsets:
            builder.PrependUOffsetTRelativeSlot(number, offsets[number], 0)
        elif isinstance(value, np.uint32):
            builder.PrependUint32Slot(number, int(value), 0)
        else:
            builder.PrependInt8Slot(number, value, 0)
    return builder.EndObject()


def metadata_bytes(mean=(), std=(), label_type=2):
    """TFLITE_METADATA for one input and one output, whose labels are in labels.txt."""
    thresholding_unit = {0: 3, 1: {}}
    normalization_unit = {0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}
    files = [{0: "readme.txt", 2: 1}, {0: "labels.txt", 2: label_type}, {0: "fr.txt", 2: 2}]
    subgraph = {2: [{4: [thresholding_unit, normalization_unit]}], 3: [{6: files}]}
    builder = flatbuffers.Builder()
    root = build_table(builder, {0: "Echo", 1: "Repeats", 3: [subgraph], 4: "Us", 5: "MIT"})
    builder.Finish(root, file_identifier=b"M001")
    return bytes(builder.Output())


def with_metadata(model, metadata, labels=None, compression=zipfile.ZIP_STORED):
    """The model's bytes with the metadata entry, and any labels in an appended zip."""
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(np.frombuffer(metadata, np.uint8)))
    file = io.BytesIO(pack(model))
    if labels is not None:
        with zipfile.ZipFile(file, "a", compression) as archive:
            archive.writestr("labels.txt", labels)
    return file.getvalue()


def parse_json(text):
    """Stricter than json.loads, which takes NaN."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    document = json.loads(text, parse_constant=refuse)
    assert isinstance(document, dict)
    return document


def assert_refused(result, *phrases, status=1):
    """The command gave one message with all the phrases, and nothing else."""
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("tarsia: ")
    assert result.stderr.count("\n") == 1, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def read_to_the_end(terminal):
    """Writes arrive in pieces, even after the writer has ended. On Linux the end is an EIO."""
    shown = b""
    try:
        while piece := os.read(terminal, 4096):
            shown += piece
    except OSError as error:
        if error.errno != errno.EIO:
            raise
    return shown.decode()


def mutants(data, count, span=None):
    """Seeded copies with two of the first `span` bytes changed."""
    generator = np.random.default_rng(0)
    for _ in range(count):
        copy = bytearray(data)
        for position in generator.integers(span or len(data), size=2):
            copy[position] = generator.choice([0, 1, 0x80, 0xFF, generator.integers(256)])
        yield bytes(copy)


def typos(text, count):
    """Seeded copies with one character replaced by another of the same text."""
    generator = np.random.default_rng(0)
    for place, source in generator.integers(len(text), size=(count, 2)):
        yield text[:place] + text[source] + text[place + 1 :]
