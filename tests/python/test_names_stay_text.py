"""Whatever a model calls its parts, the names stay text in every output."""

import csv
import io
import json
import subprocess
import sys
import unicodedata
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import flatbuffers
import nnfw
import numpy as np
import pytest
import tarsia as package
from ai_edge_litert import schema_py_generated as schema
from cli_support import build_table, editable, pack, parse_json, signature, with_metadata
from model_builder import Node, Tensor, variable
from onnx import helper
from onnx_support import model_of, reals
from package_support import as_folder, package_files
from picture_support import write_picture
from train_support import Network, samples

pytest_plugins = ["cli_workspace"]

# What a syntax acts on, and what a terminal does. Both are short enough to be shown whole.
MARKUP = b"=1+1,\"];\\N'</script><!--<b>&lt;%s%n/../../x\\"
CONTROLS = (
    "\x1b[2J\r\n\t\a\x7f\x9b\u202e\u2028 é".encode() + b"\x9b\xff\xc0\xaf\xed\xa0\x80\xe2\x82"
)
X, Y = samples(4)


def line_of(name):
    """For a file of lines in UTF-8."""
    return " ".join(name.decode(errors="ignore").splitlines()).encode()


def tflite_model(name):
    model = Network().model()
    graph = model.subgraphs[0]
    graph.name = model.description = name
    for number, entry in enumerate(graph.tensors):
        entry.name = b"%d" % number + name
    ports = ({name: graph.inputs[0]}, {name: graph.outputs[0]})
    model.signatureDefs = [signature(name, 0, *ports)]
    builder = flatbuffers.Builder()
    output = {0: name, 6: [{0: "labels.txt", 2: 2}]}
    fields = {0: name, 1: name, 2: name, 3: [{2: [{0: name}], 3: [output]}], 4: name, 5: name}
    builder.Finish(build_table(builder, fields), file_identifier=b"M001")
    labels = b"".join(b"%s%d\n" % (line_of(name), number) for number in range(3))
    return with_metadata(model, bytes(builder.Output()), labels)


def onnx_model(name, operator="Tanh", **attributes):
    """Protobuf's Python holds only valid UTF-8, so the name goes into the bytes afterwards."""
    mark = "@" * len(name)
    x, w, sums, bent, y = (f"{number}{mark}" for number in range(5))
    nodes = [
        helper.make_node("MatMul", [x, w], [sums], name=mark),
        helper.make_node(operator or mark, [sums], [bent], name=f"1{mark}", **attributes),
        helper.make_node("Softmax", [bent], [y]),
    ]
    model = model_of(nodes, {x: X[:1]}, y, {w: reals(0, 6, 3)}, producer_name=mark, doc_string=mark)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(y, 1, (1, 3)))
    helper.set_model_props(model, {mark: mark})
    return model.SerializeToString().replace(mark.encode(), name)


def custom_model(name):
    model = editable([Node("x", [variable(X[:1])], Tensor(np.float32), custom_options=b"")])
    model.operatorCodes[0].customCode = name
    return pack(model)


def contradictory_model(name):
    model = Network().model()
    for entry in model.subgraphs[0].tensors:
        entry.name, entry.type = name, schema.TensorType.FLOAT64
    return pack(model)


RUNNABLE = {"tflite": tflite_model, "onnx": onnx_model}
REFUSED = {
    "custom operator": custom_model,
    "damaged": contradictory_model,
    "onnx operator": lambda name: onnx_model(name, operator=None),
    "onnx attribute": lambda name: onnx_model(name, **{"@" * len(name): 1}),
}


@pytest.fixture(params=[MARKUP, CONTROLS], ids=["markup", "controls"])
def name(request):
    return request.param


def assert_inert(output):
    """It is UTF-8, and has nothing that a terminal acts on but the ends of its lines."""
    text = output.decode() if isinstance(output, bytes) else output
    kinds = {unicodedata.category(letter) for letter in text.replace("\n", "")}
    assert not kinds & {"Cc", "Cf", "Cs", "Zl", "Zp"}, ascii(text)
    return text


@pytest.fixture
def call(space, binary):
    """Checks both streams, and gives the status and stdout."""
    for label, array in {"x": X, "y": Y, "one": X[:1]}.items():
        space.write(f"{label}.npy", array)

    def run(words):
        result = subprocess.run([binary, *words.split()], cwd=space.folder, capture_output=True)
        lines = assert_inert(result.stderr).splitlines()
        assert all(line.startswith(("tarsia: ", "note: ")) for line in lines), lines
        return result.returncode, assert_inert(result.stdout)

    return run


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def assert_holds(texts, name):
    """Valid text comes back exactly. Each other byte is replaced."""
    valid = name.decode(errors="replace").partition("\ufffd")[0]
    assert any(valid in text for text in texts)


@pytest.mark.parametrize("kind", RUNNABLE)
def test_the_terminal_and_json(space, call, name, kind):
    space.write("model", RUNNABLE[kind](name))
    training = (
        "train model --data x.npy --targets y.npy --profile -o trained",
        "plan model --train",
    )
    found = []
    for words in (
        "run model -i one.npy",
        "run model -i x.npy --stream",
        "compare model -i one.npy",
        "inspect model",
        "bench model --runs 1 --profile",
        "plan model",
        *training,
        *(["quantize model --data x.npy -o small"] if kind == "tflite" else []),
    ):
        assert call(words)[0] == 0, words
        found += strings_in(parse_json(call(f"{words} --json")[1]))
    assert_holds(found, name)
    for words in (
        "run model",
        "run model -i y.npy",
        "run model -i no=y.npy",
        "plan model --signature no",
    ):
        assert call(words) == (1, "")


@pytest.mark.parametrize("kind", REFUSED)
def test_refusals(space, call, name, kind):
    content = REFUSED[kind](name)
    assert call(f"run {space.write('model', content)} -i one.npy") == (1, "")
    call("inspect model")
    status, report = call("inspect model --json")
    assert status == 1 or parse_json(report)["unsupported"]
    with pytest.raises(package.Error) as raised:
        package.load(content).run(X[:1])
    assert "\ufffd" not in assert_inert(str(raised.value))


def test_folders_and_labels(space, call, name):
    text = name.replace(b"/", b"").decode(errors="surrogateescape")
    for number in range(3):
        write_picture(
            space, f"photos/{number}{line_of(name).decode().replace('/', '')}/{text}.png", 4, 4
        )
    space.write("model", Network((4, 4, 3)).model())
    train = "train model --data photos --epochs 1 --validation-split 0 -o trained"
    for words in train, "run trained -i photos", "quantize trained --data photos -o small":
        assert call(words)[0] == 0, words
        parse_json(call(f"{words} --json")[1])


def test_a_packages_settings(space, call, name, capfd):
    members = package_files([Network().model()], ["EXECUTOR=@\nK@=1"])
    members["metadata/0.cfg"] = members["metadata/0.cfg"].replace(b"@", name.replace(b"\r\n", b""))
    as_folder(space, members)
    assert call("inspect package")[0] == 0
    parse_json(call("inspect package --json")[1])
    with nnfw.Session(space.folder / "package") as session:
        session.prepare(status=nnfw.ERROR)
    assert "\ufffd" not in assert_inert(capfd.readouterr().err)


@pytest.mark.parametrize("kind", [*RUNNABLE, "custom operator", "onnx operator"])
def test_dot(space, call, name, kind):
    def drawn(name):
        space.write("model", (RUNNABLE | REFUSED)[kind](name))
        call("inspect model --dot graph")
        assert_inert((space.folder / "graph").read_bytes())
        result = subprocess.run(["dot", "-Tsvg", "graph"], cwd=space.folder, capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")
        return list(ElementTree.fromstring(result.stdout).iter())

    elements = drawn(name)
    assert sorted(item.tag for item in elements) == sorted(item.tag for item in drawn(b"plain"))
    assert name == CONTROLS or any(MARKUP[:40].decode() in (item.text or "") for item in elements)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, attrs))
        self.texts.append("")

    def handle_data(self, data):
        if self.texts:
            self.texts[-1] += data


@pytest.mark.parametrize("kind", RUNNABLE)
def test_the_page(space, call, name, kind):
    def page_of(name):
        call(f"plan {space.write('model', RUNNABLE[kind](name))} --html page")
        return Page(assert_inert((space.folder / "page").read_bytes()))

    page = page_of(name)
    assert page.tags == page_of(b"plain").tags
    data = page.texts[page.tags.index(("script", [("id", "plan"), ("type", "application/json")]))]
    assert "<" not in data
    assert_holds(strings_in(parse_json(data)), name)


@pytest.mark.parametrize("kind", RUNNABLE)
def test_traces_plans_and_dumps(space, call, name, kind):
    space.write("model", RUNNABLE[kind](name))
    (space.folder / "a" / "b").mkdir(parents=True)
    before = set(space.folder.rglob("*"))
    assert call("run model -i one.npy --dump a/b")[0] == 0
    written = set(space.folder.rglob("*")) - before
    index = space.folder / "a" / "b" / "index.json"
    listed = {index.with_name(item["file"]) for item in json.loads(index.read_text())["tensors"]}
    assert written == {index, *listed}
    assert all(path.stem.replace("_", "").isalnum() and path.stem.isascii() for path in listed)
    assert call("compare a/b model")[0] == 0
    call("bench model --runs 1 --trace trace")
    call("plan model -o plan")
    for path in index, space.folder / "plan":
        assert_holds(strings_in(parse_json(assert_inert(path.read_bytes()))), name)
    assert parse_json(assert_inert((space.folder / "trace").read_bytes()))["traceEvents"]


def test_a_problems_names_come_back_as_they_were(space, call, name):
    """A model's names reach no CSV file. A problem's own are written back with its offsets."""
    names = [f"{number}{name.decode(errors='ignore')}." for number in range(2)]
    table = io.StringIO()
    csv.writer(table).writerows([["id", "lower", "upper", "size"], *([n, 0, 1, 8] for n in names)])
    assert call(f"plan {space.write('problem.csv', table.getvalue())} -o solved.csv")[0] == 0
    with (space.folder / "solved.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == names
    assert {row["offset"] for row in rows} == {"0", "8"}


@pytest.mark.parametrize("kind", RUNNABLE)
def test_the_notebooks_drawing(name, kind):
    def drawn(name):
        plan = package.load(RUNNABLE[kind](name)).plan(fusion="none")
        return list(ElementTree.fromstring(assert_inert(plan._repr_html_())).iter())

    elements = drawn(name)
    assert {item.tag for item in elements} == {item.tag for item in drawn(b"plain")}
    assert name == CONTROLS or any(MARKUP.decode() in (item.text or "") for item in elements)


def test_versus(space):
    name = line_of(CONTROLS)
    command = [sys.executable, "-m", "tarsia.versus", space.write("m.onnx", onnx_model(name))]
    for words, status in ("--duration 0 --starts 1", 0), ("--shape no=1", 1):
        result = subprocess.run(
            [*command, *words.split()],
            cwd=space.folder,
            env={"PYTHONPATH": Path(package.__file__).parents[1]},
            capture_output=True,
        )
        assert result.returncode == status, result.stderr
        assert "[2J" in assert_inert(result.stdout + result.stderr)
