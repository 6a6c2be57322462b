"""An exported model computes what its trainer does, and keeps all else."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from cli_support import editable, pack, signature
from export_support import (
    Table,
    add_entry,
    assert_litert_agrees,
    checked_export,
    disturbed,
    entries,
    files,
    operators,
    plain,
    unpack,
)
from model_builder import Encoding, Node, Tensor, build_model, constant, indices, packed, variable
from package_support import link, package_files, zip_bytes
from training_cases import (
    Network,
    assert_same,
    classifier,
    labelled_images,
    make_trainer,
    trainable,
)

from bench.libtarsia import TarsiaError, input_shapes
from bench.trainer import SPARSE_CROSS_ENTROPY

PLAN = "OfflineMemoryAllocation"


def tensor_types(data):
    return {tensor.type for tensor in unpack(data).subgraphs[0].tensors}


def test_fields_that_overlap_keep_their_values():
    original = bytearray(pack(editable(classifier())))
    options = schema.Model.GetRootAs(original).Subgraphs(0).Operators(0).BuiltinOptions()
    entries_start = options.Pos - int.from_bytes(original[options.Pos :][:4], "little", signed=True)
    offsets = np.frombuffer(original, np.uint16, 4, entries_start + 4)
    # The padding becomes the second byte of a stride, and the activation the first of the other.
    offsets[[0, 3]] = offsets[1] + 1, offsets[2]
    trainer = make_trainer(bytes(original), loss=SPARSE_CROSS_ENTROPY, batch_size=4)
    assert plain(unpack(trainer.export())) == plain(unpack(bytes(original)))


def test_a_float_model_changes_only_in_its_weights():
    model = editable(classifier())
    model.description = "mine"
    add_entry(model, "custom", b"abc")
    add_entry(model, PLAN, bytes(12))
    original = pack(model)
    trainer = make_trainer(original, loss=SPARSE_CROSS_ENTROPY, batch_size=4)
    assert plain(unpack(trainer.export())) == plain(unpack(original))
    trainer.step(*labelled_images(4))
    exported = checked_export(trainer)
    assert len(exported) < 1.1 * len(original)
    again = make_trainer(exported)
    assert_same(again.values(), trainer.values())
    assert again.export() == exported


def half_weights(net, values):
    return net.apply("DEQUANTIZE", constant(np.float16(values)))


def byte_weights(_, values):
    return constant(np.int8(values * 50), Encoding(0.02))


def channel_weights(_, values):
    return constant(np.int8(values * 50), Encoding([0.01, 0.02, 0.03, 0.04]))


def block_weights(_, values):
    weights = packed(np.int8(np.clip(values * 8, -7, 7)))
    weights.block_scales = constant(np.float16([[0.1], [0.2], [0.3], [0.4]]))
    return weights


def sparse_constant(values):
    rows, columns = np.nonzero(values > 0)
    segments = schema.Int32VectorT(np.searchsorted(rows, range(len(values) + 1)).tolist())
    levels = [
        schema.DimensionMetadataT(0, len(values)),
        schema.DimensionMetadataT(1, 0, 1, segments, 1, schema.Int32VectorT(columns.tolist())),
    ]
    weights = constant(values)
    weights.stored = values[values > 0].tobytes()
    weights.overrides = {"sparsity": schema.SparsityParametersT([0, 1], None, levels)}
    return weights


def sparse_weights(net, values):
    return net.apply("DENSIFY", sparse_constant(values))


def sparse_half_weights(net, values):
    dense = net.apply("DENSIFY", sparse_constant(np.float16(values)), dtype=np.float16)
    return net.apply("DEQUANTIZE", dense)


STORES = [
    *(half_weights, byte_weights, channel_weights, block_weights),
    *(sparse_weights, sparse_half_weights),
]


@pytest.mark.parametrize("store", STORES)
def test_weights_of_any_kind_become_float32(store):
    net = Network()
    weights = store(net, net.reals(4, 32, spread=0.4))
    net.apply("FULLY_CONNECTED", net.input(1, 32), weights, net.bias(4))
    model = editable(net.nodes)
    add_entry(model, PLAN, bytes(12))
    exported = checked_export(disturbed(pack(model)))
    assert operators(exported) == ["FULLY_CONNECTED"]
    assert tensor_types(exported) == {schema.TensorType.FLOAT32}
    assert entries(exported) == {}


@pytest.mark.parametrize("store", STORES)
def test_frozen_weights_stay_as_they_are_stored(store):
    net = Network()
    hidden = net.apply("FULLY_CONNECTED", net.input(1, 8), half_weights(net, net.reals(32, 8)))
    net.apply("FULLY_CONNECTED", hidden, store(net, net.reals(4, 32, spread=0.4)), net.bias(4))
    # The second layer is frozen, and beside the loss. Its tensors' numbers shift.
    model = editable(net.nodes)
    graph = model.subgraphs[0]
    graph.outputs = [graph.operators[1].outputs[0], *graph.outputs]
    trainer = disturbed(pack(model))
    exported = trainer.export()
    assert operators(exported) == operators(pack(model))[1:]
    before = make_trainer(pack(model), output=1, trainable=trainable(last_operators=1))
    after = make_trainer(exported, output=1, trainable=trainable(last_operators=1))
    assert_same(after.values(), before.values())


def shared_layers():
    net = Network()
    weights, bias = net.weights(6, 6), net.bias(6)
    hidden = net.apply("TANH", net.apply("FULLY_CONNECTED", net.input(1, 6), weights, bias))
    net.apply("FULLY_CONNECTED", hidden, weights, bias)
    return net.nodes


@pytest.mark.parametrize(
    ("selection", "tensors"),
    [(trainable(), 8), (trainable(tied=["tensor_1"]), 7), (trainable(nodes=[0]), 8)],
)
def test_shared_constants_are_parted_unless_tied(selection, tensors):
    exported = checked_export(disturbed(shared_layers(), trainable=selection))
    assert len({tensor.name for tensor in unpack(exported).subgraphs[0].tensors}) == tensors


@pytest.mark.parametrize("nodes", [[0], [1], [0, 1]])
def test_a_shared_buffer_keeps_its_other_users(nodes):
    net = Network()
    net.dense(net.dense(net.input(1, 6), 6, 6), 6, 6)
    model = editable(net.nodes)
    tensors = model.subgraphs[0].tensors
    model.buffers[tensors[4].buffer].data = None
    tensors[4].buffer = tensors[1].buffer
    model.metadata = [schema.MetadataT("also", tensors[2].buffer)]
    exported = checked_export(disturbed(pack(model), trainable=trainable(nodes=nodes)))
    assert entries(exported) == entries(pack(model))


def test_missing_biases_are_added_with_the_version_that_has_them():
    net = Network()
    operands = indices([1, 4, 4, 2]), net.weights(2, 2, 2, 3), net.input(1, 2, 2, 3)
    image = net.apply("TRANSPOSE_CONV", *operands, strideH=2, strideW=2)
    hidden = net.apply("FULLY_CONNECTED", image, net.weights(5, 32), None)
    net.apply("FULLY_CONNECTED", hidden, net.weights(3, 5))
    model = unpack(checked_export(disturbed(net.nodes)))
    assert [len(node.inputs) for node in model.subgraphs[0].operators] == [4, 3, 3]
    assert [code.version for code in model.operatorCodes] == [3, 1, 1]


def quantized_features(dtype):
    zero = 128 if dtype == np.uint8 else 0
    image = variable(np.zeros((1, 4, 4, 3), dtype), Encoding(0.05, zero))
    options = {"strideH": 2, "strideW": 2, "filterHeight": 2, "filterWidth": 2}
    return [Node("MAX_POOL_2D", [image], Tensor(dtype, image.encoding), options)]


@pytest.mark.parametrize(("dtype", "version"), [(np.uint8, 1), (np.int8, 2), (np.int16, 3)])
def test_a_fresh_head_on_quantised_features(dtype, version):
    trainer = disturbed(quantized_features(dtype), classes=4, backends="reference")
    exported = checked_export(trainer)
    assert operators(exported) == [
        "MAX_POOL_2D",
        "DEQUANTIZE",
        "MEAN",
        "FULLY_CONNECTED",
        "SOFTMAX",
    ]
    assert [code.version for code in unpack(exported).operatorCodes] == [1, version, 1, 1, 1]


def test_a_fresh_head_replaces_the_old_one_and_its_signature_follows():
    model = editable(classifier())
    graph = model.subgraphs[0]
    other = editable(classifier()).subgraphs[0]
    model.subgraphs.append(other)
    model.signatureDefs = [
        signature(name, number, {"image": 0}, {"scores": int(graph.outputs[0])})
        for number, name in enumerate(["first", "second"])
    ]
    original, image = pack(model), labelled_images(1)[0]

    def run(data, name):
        return Interpreter(model_content=data).get_signature_runner(name)(image=image[0])["scores"]

    for name, untouched in [("first", "second"), ("second", "first")]:
        trainer = disturbed(original, classes=3, signature=name, trainable=trainable(all=True))
        exported = trainer.export()
        np.testing.assert_allclose(run(exported, name), trainer.evaluate(image)[1], atol=1e-5)
        np.testing.assert_array_equal(run(exported, untouched), run(original, untouched))


def test_replacing_a_fresh_head_does_not_grow_the_file():
    first = checked_export(disturbed(classifier(), classes=3), labels="abc")
    assert operators(first) == operators(build_model(classifier()))
    second = checked_export(disturbed(first, classes=3), labels="abc")
    assert len(second) <= len(first)


def test_a_fresh_head_on_one_of_two_outputs():
    model = editable(classifier())
    graph = model.subgraphs[0]
    graph.outputs = [graph.outputs[0], graph.operators[0].outputs[0]]
    exported = checked_export(disturbed(pack(model), classes=3, output=1))
    assert_litert_agrees(make_trainer(pack(model)), exported)


@pytest.mark.parametrize("pools", [False, True])
def test_dynamic_axes_stay_dynamic(pools):
    net = Network()
    source = net.input(1, 4, 4, 3) if pools else net.input(1, 4, 3)
    net.apply("TANH", source)
    model = editable(net.nodes)
    for tensor in model.subgraphs[0].tensors:
        tensor.shape = list(source.values.shape)
        tensor.shapeSignature = [-1, -1, *source.values.shape[2:]]
    shape = [2, 6, *source.values.shape[2:]]
    trainer = disturbed(pack(model), classes=3, shapes=input_shapes([shape]), shape_count=1)
    exported = trainer.export()
    assert_litert_agrees(trainer, exported, [5, *shape[1:]])
    graph = unpack(exported).subgraphs[0]
    assert list(graph.tensors[graph.outputs[0]].shapeSignature) == [-1, 3]
    # A head that does not pool fits only the length that it was trained for.
    assert graph.tensors[0].shape[1] == (4 if pools else 6)
    assert graph.tensors[graph.outputs[0]].shape[0] == graph.tensors[0].shape[0]
    Interpreter(model_content=exported).allocate_tensors()


def test_data_outside_the_flatbuffer_comes_inside():
    model = editable(shared_layers())
    weights = model.buffers[1].data.tobytes()
    model.buffers[1] = schema.BufferT(offset=2049, size=len(weights))
    original = pack(model).ljust(2049, b"\0") + weights
    checked_export(disturbed(original, trainable=trainable(biases_only=True)))


def with_later_fields(monkeypatch, model, table):
    """Each table of one kind gets a string in field 20, and numbers in fields 21 and 22."""
    texts = []

    def start(builder):
        texts.append(builder.CreateString("from the future"))
        builder.StartObject(23)

    def end(builder):
        builder.PrependUOffsetTRelativeSlot(20, texts[-1], 0)
        builder.PrependInt32Slot(21, 8, 0)
        builder.PrependInt64Slot(22, 2**40 + 1, 0)
        return builder.EndObject()

    with monkeypatch.context() as patch:
        patch.setattr(schema, f"{table}Start", start)
        patch.setattr(schema, f"{table}End", end)
        return pack(model)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(
    ("table", "find"),
    [
        ("Model", lambda root: root),
        ("SubGraph", lambda root: root.children(2)[0]),
        ("Tensor", lambda root: root.children(2)[0].children(0)[0]),
        ("Operator", lambda root: root.children(2)[0].children(3)[0]),
        ("FullyConnectedOptions", lambda root: root.children(2)[0].children(3)[0].child(4)),
        ("Buffer", lambda root: root.children(4)[1]),
    ],
)
def test_fields_of_a_newer_schema_are_kept(monkeypatch, table, find, classes):
    data = with_later_fields(monkeypatch, editable(shared_layers()), table)
    for _ in range(2):
        trainer = disturbed(data, classes=classes, trainable=trainable(all=True))
        data = trainer.export()
        assert_litert_agrees(trainer, data)
        found = find(Table(data))
        later = found.text(20), found.scalar(21, np.int32), found.scalar(22, np.int64)
        assert later == ("from the future", 8, 2**40 + 1)
    with pytest.raises(TarsiaError, match=r"fields of a newer schema; export to \.tflite"):
        trainer.export(format=b"circle")


def test_from_one_format_to_the_other_and_back():
    model = editable(classifier())
    model.subgraphs[0].debugMetadataIndex = 2
    trainer = disturbed(pack(model))
    circle = trainer.export(format=b"circle")
    graph = Table(circle).children(2)[0]
    assert (circle[4:8], graph.offset(5), graph.scalar(6, np.int32)) == (b"CIR0", 0, 2)
    assert make_trainer(circle).export() == circle
    back = checked_export(make_trainer(circle), format=b"tflite")
    assert plain(unpack(back)) == plain(unpack(trainer.export()))


def test_what_the_other_format_lacks_is_refused():
    model = editable(classifier())
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=-2, builtinCode=-2))
    trainer = make_trainer(pack(model, b"CIR0"))
    with pytest.raises(TarsiaError, match=r"operator INSTANCE_NORM; export to \.circle"):
        trainer.export(format=b"tflite")
    with pytest.raises(TarsiaError, match="tflite or circle, found 'onnx'"):
        trainer.export(format=b"onnx")
    net = Network()
    blocks = block_weights(net, net.reals(4, 32))
    net.dense(net.apply("FULLY_CONNECTED", net.input(1, 32), blocks), 4, 2)
    trainer = make_trainer(net.nodes, trainable=trainable(last_operators=1))
    with pytest.raises(TarsiaError, match=r"blockwise quantisation; export to \.tflite"):
        trainer.export(format=b"circle")


def test_packages():
    model = build_model(shared_layers())
    checked_export(disturbed(zip_bytes(package_files([model]).items())))
    keys = {"pkg_inputs": ["0:0:0"], "pkg_outputs": ["1:0:0"]}
    pipeline = package_files([model, model], model_connect=[link("0:0:0", "1:0:0")], **keys)
    trainer = disturbed(zip_bytes(pipeline.items()))
    with pytest.raises(TarsiaError, match="found a pipeline of models"):
        trainer.export()
    fresh = make_trainer(zip_bytes(pipeline.items()))
    fresh.restore(trainer.save())
    assert_same(fresh.values(), trainer.values())


@pytest.mark.parametrize(
    ("path", "classes", "most_growth"),
    [
        ("mlperf-tiny/pretrainedResnet", 0, 1.01),
        ("mlperf-tiny/kws_ref_model_float32", 0, 4),
        ("mlperf-tiny/vww_96_int8", 3, 1.02),
        ("coral/mobilenet_v1_0.25_128_quant", 3, 0.5),
        ("mediapipe/face_detection_short_range", 0, 2),
        ("mediapipe/face_detection_full_range_sparse", 0, 4),
        ("tf-examples/mobilenet_v2_035_96_embedder", 0, 4),
    ],
)
def test_real_models(corpus, path, classes, most_growth):
    original = (corpus / "models" / f"{path}.tflite").read_bytes()
    backends = "reference" if classes else "cpu"
    trainer = disturbed(original, spread=0.02, classes=classes, backends=backends)
    exported = trainer.export()
    assert_litert_agrees(trainer, exported, tolerance=1e-3)
    assert len(exported) <= most_growth * len(original)
    assert len(make_trainer(exported, batch_size=1, classes=classes).export()) <= len(exported)
    if classes:
        assert (entries(exported).keys(), files(exported)) == (entries(original).keys(), {})
    else:
        assert (entries(exported), files(exported)) == (entries(original), files(original))
