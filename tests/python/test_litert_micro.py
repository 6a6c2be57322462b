"""`tarsia plan --target litert-micro`, judged by LiteRT-Micro itself."""

import io
import platform
import re
import struct
import sys
import zipfile
from dataclasses import dataclass

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cli_support import assert_refused, echo_model, pack, parse_json, signature, tensor
from export_support import unpack
from micro_models import Program, branchy_model, chain_model, control_flow_model

ENTRY = b"OfflineMemoryAllocation"
HEADER_WORDS = 3
TARGET = ("--target", "litert-micro")
ARENA_BYTES = 32 << 20


@dataclass
class Run:
    outputs: list[bytes]
    head_bytes: int
    total_bytes: int


@pytest.fixture
def run_micro(capfd):
    """Runs a model twice, for the sake of its state, on seeded inputs."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("tflite-micro is built only for Linux on x86-64")
    from tflite_micro import runtime

    def run(data):
        graph = schema.Model.GetRootAs(data).Subgraphs(0)
        interpreter = runtime.Interpreter.from_bytes(data, arena_size=ARENA_BYTES)
        random = np.random.default_rng(0)
        outputs = []
        for _ in range(2):
            for index in range(graph.InputsLength()):
                details = interpreter.get_input_details(index)
                values = random.integers(100, size=details["shape"]).astype(details["dtype"])
                interpreter.set_input(values / 50 if values.dtype.kind == "f" else values, index)
            interpreter.invoke()
            outputs += [interpreter.get_output(i).tobytes() for i in range(graph.OutputsLength())]
        capfd.readouterr()
        interpreter.print_allocations()
        sizes = dict(re.findall(r"Arena allocation (\w+) (\d+) bytes", capfd.readouterr().err))
        return Run(outputs, int(sizes["head"]), int(sizes["total"]))

    return run


@pytest.fixture
def attempt(tarsia, tmp_path):
    def run(data, *options):
        (tmp_path / "in.tflite").write_bytes(data)
        return tarsia(
            "plan", "in.tflite", *TARGET, "-o", "out.tflite", *options, cwd=tmp_path, check=False
        )

    return run


@pytest.fixture
def plan(attempt, tmp_path):
    """Gives the written model and the summary."""

    def run(data, *options):
        result = attempt(data, "--json", "--effort", "20000000", *options)
        assert result.returncode == 0, result.stderr
        return (tmp_path / "out.tflite").read_bytes(), parse_json(result.stdout)

    return run


def offsets_of(data):
    """A view of the plan's offsets, through which a bytearray can be changed."""
    model = unpack(data)
    (entry,) = [entry for entry in model.metadata if entry.name == ENTRY]
    words = model.buffers[entry.buffer].data.view("<i4")
    tensor_count = sum(len(graph.tensors) for graph in model.subgraphs)
    assert list(words[1:HEADER_WORDS]) == [len(model.subgraphs), tensor_count]
    assert len(words) == HEADER_WORDS + tensor_count
    return words[HEADER_WORDS:]


def assert_only_plan_added(planned, original):
    before, after = unpack(original), unpack(planned)
    assert after.metadata.pop().name == ENTRY
    after.buffers.pop()
    before.metadata = before.metadata or []
    assert pack(after) == pack(before)


def assert_no_worse(after, before, summary):
    assert after.outputs == before.outputs, "the outputs differ"
    assert after.total_bytes <= before.total_bytes, "the arena grew"
    if summary["custom_operators"] == 0:
        measured = (after.head_bytes, before.head_bytes)
        assert (summary["arena_bytes"], summary["unplanned_arena_bytes"]) == measured


def litert_outputs(data):
    interpreter = Interpreter(
        model_content=data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    for details in interpreter.get_input_details():
        values = np.random.default_rng(0).integers(4, size=details["shape"])
        interpreter.set_tensor(details["index"], values.astype(details["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]).tobytes() for d in interpreter.get_output_details()]


def litert_loads(data):
    try:
        Interpreter(model_content=data)
    except (ValueError, RuntimeError):
        return False
    return True


# ---- The plan ----


def test_corpus_models(corpus, tarsia, plan, run_micro, tmp_path):
    savings = {}
    for path in sorted((corpus / "models").rglob("*.tflite")):
        original = path.read_bytes()
        planned, summary = plan(original)
        assert_only_plan_added(planned, original)
        assert litert_loads(planned) == litert_loads(original), path
        tarsia("inspect", tmp_path / "out.tflite")
        try:
            before = run_micro(original)
        except RuntimeError:
            continue  # it lacks an operator or a type
        after = run_micro(planned)
        assert_no_worse(after, before, summary)
        savings[path.stem] = before.total_bytes - after.total_bytes
    assert len(savings) >= 20
    assert savings["vww_96_int8"] > 0


def test_branchy_models(plan, run_micro):
    smaller = 0
    for seed in range(40):
        original = pack(branchy_model(seed))
        planned, summary = plan(original)
        before, after = run_micro(original), run_micro(planned)
        assert len(set(before.outputs[0])) > 20, "the output must be able to show a fault"
        assert_no_worse(after, before, summary)
        assert summary["planned_tensors"] == summary["arena_tensors"]
        assert summary["planned_tensors"] == np.count_nonzero(offsets_of(planned) % 16 == 0)
        smaller += after.total_bytes < before.total_bytes
    assert smaller >= 10


@pytest.mark.parametrize("length", [1, 10, 100])
def test_control_flow(plan, run_micro, length):
    original = pack(control_flow_model(length))
    planned, summary = plan(original)
    assert summary["planned_tensors"] == summary["arena_tensors"]
    assert_no_worse(run_micro(planned), run_micro(original), summary)
    assert litert_outputs(planned) == litert_outputs(original)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda offsets: offsets // 32 * 16, "outputs differ"), (lambda o: o + 65536, "arena grew")],
)
def test_broken_plan_is_caught(plan, run_micro, spoil, message):
    original = pack(branchy_model(0))
    planned, summary = plan(original)
    broken = bytearray(planned)
    offsets = offsets_of(broken)
    offsets[offsets >= 0] = spoil(offsets[offsets >= 0])
    with pytest.raises(AssertionError, match=message):
        assert_no_worse(run_micro(bytes(broken)), run_micro(original), summary)


# A builtin operator without scratch, whose input says nothing about the size of its output.
ANY_SIZE = "RANDOM_UNIFORM"


def test_tensors_beside_a_custom_operator_leave_no_gap(plan):
    # Largest first needs 112 units where 96 are enough.
    lengths = [4 * units for units in (32, 48, 16, 32, 64, 32, 48, 48, 1, 2, 1)]
    operators = [ANY_SIZE] * 8 + ["Mine", ANY_SIZE]
    planned, summary = plan(pack(chain_model(lengths, operators)))
    assert summary["arena_bytes"] == 96 * 16 < summary["unplanned_arena_bytes"]
    assert list(offsets_of(planned)[8:10]) == [32, 0]
    assert "1 custom operator" in summary["notes"][0]


def test_custom_operators_that_force_a_gap_get_no_offsets(plan):
    lengths = [4 * units for units in (32, 48, 16, 32, 64, 32, 48, 48, 3, 2, 1)]
    planned, summary = plan(pack(chain_model(lengths, [ANY_SIZE] * 8 + ["Mine", "Mine"])))
    assert summary["arena_bytes"] == summary["unplanned_arena_bytes"]
    assert set(offsets_of(planned)) == {-1}


def test_variables_and_tensors_of_unstated_size_are_left_to_the_runtime(plan):
    model = chain_model([8, 2, 8, 8, 8], ["RELU", "GELU", "GELU", "GELU"])
    tensors = model.subgraphs[0].tensors
    tensors[2].shape = tensors[2].shapeSignature = None
    tensors.append(tensor(np.float32, [8]))
    tensors[-1].isVariable = True
    planned, _ = plan(pack(model))
    assert list(offsets_of(planned) >= 0) == [True, False, False, True, True, False]


# ---- The rest of the file ----


def test_signatures_and_metadata_stay_and_both_runtimes_agree(plan, tarsia, tmp_path):
    model = branchy_model(2)
    graph = model.subgraphs[0]
    model.description = "Ours"
    model.signatureDefs = [signature("go", 0, {"x": graph.inputs[0]}, {"y": graph.outputs[0]})]
    model.metadata = [schema.MetadataT("other", 1)]
    original = pack(model)
    planned, _ = plan(original)
    assert_only_plan_added(planned, original)
    assert planned.index(original) % 64 == 0
    assert litert_outputs(planned) == litert_outputs(original)

    program = Program()
    program.apply("ADD", *program.begin(3), program.number(2))
    plan(pack(program.model))
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3]))
    tarsia("run", "out.tflite", "-i", "x.npy", "-o", ".", cwd=tmp_path)
    assert list(np.load(tmp_path / "0.npy")) == [3, 4, 5]


def test_model_without_buffers_keeps_number_zero_empty(plan):
    model = echo_model(tensor(np.float32, [3]))
    model.buffers = None
    planned, _ = plan(pack(model))
    assert unpack(planned).buffers[0].data is None
    assert list(offsets_of(planned)) == [0]


def test_planning_again_replaces_the_plan_in_place(plan):
    planned, _ = plan(pack(branchy_model(0)))
    stale = bytearray(planned)
    offsets_of(stale)[:] = 0
    assert plan(bytes(stale))[0] == planned


@pytest.mark.parametrize("fault", ["short", "twice", "shared"])
def test_old_plan_that_cannot_be_overwritten_is_dropped(plan, fault):
    model = echo_model(tensor(np.float32, [3]), tensor(np.int32, [5]))
    model.subgraphs[0].inputs = [0] if fault == "shared" else [0, 1]
    model.subgraphs[0].tensors[1].buffer = int(fault == "shared")
    old = np.int32([7] * (4 if fault == "short" else 5))
    model.buffers += [schema.BufferT(old.view(np.uint8)) for _ in range(2)]
    model.metadata = [schema.MetadataT(ENTRY, 1), schema.MetadataT(ENTRY, 2)]
    del model.metadata[2 if fault == "twice" else 1 :]
    planned, _ = plan(pack(model))
    assert offsets_of(planned)[0] in (0, 32)
    assert unpack(planned).buffers[1].data.tobytes() == old.tobytes()


@pytest.mark.parametrize("counts_from_file", [True, False])
@pytest.mark.parametrize("is_zip64", [False, True])
def test_appended_zip_stays_valid(plan, monkeypatch, counts_from_file, is_zip64):
    if is_zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5)
    model = pack(branchy_model(0))
    file = io.BytesIO(model if counts_from_file else b"")
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
        archive.writestr("other.txt", "more")
        archive.comment = b"remark"
    planned, _ = plan(file.getvalue() if counts_from_file else model + file.getvalue())
    with zipfile.ZipFile(io.BytesIO(planned)) as archive:
        assert [archive.read(name) for name in archive.namelist()] == [b"cat\ndog\n", b"more"]
    # Python's reader makes up for a shifted archive, which libzip and MediaPipe do not.
    (directory,) = struct.unpack_from("<I", planned, planned.rindex(b"PK\5\6") + 16)
    start = 0 if counts_from_file else planned.rindex(b"PK\3\4", 0, planned.rindex(b"PK\3\4"))
    assert planned[start + directory :].startswith(b"PK\1\2")


def test_data_outside_the_flatbuffer_keeps_its_alignment(plan):
    page = 4096
    program = Program()
    program.apply("ADD", *program.begin(3), program.number(0))
    program.model.buffers[1] = schema.BufferT(offset=page, size=4)
    node = program.graph.operators[0]
    node.largeCustomOptionsOffset, node.largeCustomOptionsSize = page + 4, 7
    original = pack(program.model).ljust(page, b"\0") + np.float32(2).tobytes() + b"options"
    planned, _ = plan(original)
    model = unpack(planned)
    assert model.buffers[1].offset % page == 0
    assert planned[model.subgraphs[0].operators[0].largeCustomOptionsOffset :] == b"options"
    assert litert_outputs(planned) == litert_outputs(original)


def test_an_unused_offset_beyond_the_file_is_not_shifted(attempt):
    program = Program()
    program.apply("ADD", *program.begin(3), program.number(0))
    program.graph.operators[0].largeCustomOptionsOffset = 1 << 40
    assert_refused(attempt(pack(program.model)), f"expected at least {1 << 40} bytes")


# ---- The command ----


def test_without_a_file_it_only_reports(tarsia, plan, tmp_path):
    _, summary = plan(pack(control_flow_model(10)))
    text = tarsia("plan", tmp_path / "in.tflite", *TARGET).stdout
    assert re.search(rf"with the plan +{summary['arena_bytes']} ", text)


def calling(subgraph):
    program = Program()
    program.begin()
    program.add("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=subgraph)
    return pack(program.model)


def with_newer_field():
    model = echo_model(tensor(np.float32, [3]))
    builder = flatbuffers.Builder()
    graph = model.subgraphs[0].Pack(builder)
    builder.StartVector(4, 1, 4)
    builder.PrependUOffsetTRelative(graph)
    graphs = builder.EndVector()
    builder.StartObject(13)
    builder.PrependUint32Slot(0, 3, 0)
    builder.PrependUOffsetTRelativeSlot(2, graphs, 0)
    builder.PrependUint32Slot(12, 1, 0)
    builder.Finish(builder.EndObject(), file_identifier=b"TFL3")
    return bytes(builder.Output())


SMALL = pack(chain_model([8, 8], ["GELU"]))
WORDS = schema.TensorT(name="words", type=schema.TensorType.STRING, shape=[1])
REFUSED = {
    "found a circle one": pack(unpack(SMALL), b"CIR0"),
    "tensor 't1': expected a size that fits": pack(chain_model([8, 1 << 29], ["GELU"])),
    "31-bit offsets, found 2147483648 bytes": pack(chain_model([1 << 28] * 2, ["GELU"])),
    "tensor 'words': expected a type": pack(echo_model(WORDS)),
    "compiled for Ethos-U": pack(chain_model([8, 8], ["ethos-u"])),
    "calling itself": calling(0),
    "a subgraph below 1, found 1": calling(1),
    "field 12 of a newer schema": with_newer_field(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_model(attempt, tmp_path, message):
    assert_refused(attempt(REFUSED[message]), message)
    assert [path.name for path in tmp_path.iterdir()] == ["in.tflite"]


@pytest.mark.parametrize(
    ("options", "message", "status"),
    [
        (["--target", "tpu"], "expected litert-micro, found 'tpu'", 2),
        (["--threads", "2"], "found another option", 1),
        (["--capacity", "48"], "no plan can fit 48 bytes: the lower bound is 64", 1),
        (["-o", "/dev/full"], "No space left", 1),
    ],
)
def test_refused_request(attempt, tmp_path, options, message, status):
    assert_refused(attempt(SMALL, *options), message, status=status)
    assert not (tmp_path / "out.tflite").exists()
