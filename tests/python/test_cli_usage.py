"""Help, wrong usage, and what every command does alike."""

import os
import re
import resource
import subprocess

import numpy as np
import pytest
from cli_support import assert_refused, echo_model, parse_json, tensor
from conftest import ROOT

pytest_plugins = ["cli_workspace"]

COMMANDS = ["run", "compare", "inspect", "bench", "plan", "train", "isas"]
WRITERS = [["inspect", "--dot"], ["plan", "-o"], ["bench", "--trace"]]
EXAMPLE = ROOT / "examples" / "fashion-mnist" / "model.tflite"


def test_version_is_the_headers(tarsia):
    header = (ROOT / "include" / "tarsia" / "base.h").read_text()
    version = re.search(r'TARSIA_VERSION "(.+)"', header)[1]
    assert tarsia("--version").stdout == f"tarsia {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help(tarsia, command):
    assert f"\n  {command} " in tarsia("--help").stdout
    text = tarsia(command, "--help").stdout
    assert text.startswith(f"Usage: tarsia {command} ")
    assert text == tarsia("help", command).stdout
    manual = (ROOT / "docs" / "command-line.md").read_text()
    assert [option for option in re.findall(r"--[a-z]+", text) if option not in manual] == []


def test_help_leads_with_examples_that_parse(space):
    overview = space.call("--help").stdout
    assert ".onnx" in overview
    names = re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)
    assert set(COMMANDS) <= set(names)
    for name in ["", *names]:
        heading, *examples = space.call(*name.split(), "--help").stdout.split("\n\n")[1].split("\n")
        assert heading == "Examples:"
        assert examples
        for example in examples:
            assert example.startswith(f"  tarsia {name}")
            result = space.call(*example.split()[1:], check=False)
            assert result.returncode == 0 or "No such file" in result.stderr, example


@pytest.mark.parametrize("words", ["--st 2", "--ca 1MiB", "--th 1", "--thre=1", "--h"])
def test_short_abbreviations_of_run(space, words):
    space.call("run", EXAMPLE, "-i", "0", *words.split())


def test_no_arguments_give_help_as_an_error(tarsia):
    result = tarsia(check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == tarsia("--help").stdout


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("walk", "unknown command 'walk'"),
        ("run", "expected a MODEL"),
        ("run m cat.jpg", "put -i before"),
        ("run m --colour", "unknown option '--colour'"),
        ("run m -x", "unknown option '-x'"),
        ("run m --runs 3", "unknown option '--runs'"),
        ("run m -i", "-i: expected a value"),
        ("run m --output=", "empty value"),
        ("run m --threads 0", "from 1 to 256, found '0'"),
        ("run m --threads 2x", "found '2x'"),
        ("run m --threads 99999999999999999999", "from 1 to 256"),
        ("run m --top -1", "found '-1'"),
        ("run m --isa sse", "generic"),
        ("run m --resize squash", "stretch, crop, letterbox, found 'squash'"),
        ("run m --mean 127,5", "found '127,5'"),
        ("run m --mean 1,2,3,4", "found '1,2,3,4'"),
        ("run m --mean nan", "found 'nan'"),
        ("run m --std 0", "non-zero"),
        ("plan m --shape x=1xx3", "found 'x=1xx3'"),
        ("plan m --shape x=-1x3", "found 'x=-1x3'"),
        ("plan m --shape 1x1x1x1x1x1x1x1x1", "up to 8"),
        ("bench m --runs 0", "found '0'"),
        ("isas m", "expected no argument"),
        ("comprae a b", "did you mean `tarsia compare`?"),
        ("quantise m", "did you mean `tarsia quantize`?"),
        ("benchmark m", "did you mean `tarsia bench`?"),
        ("--verison", "did you mean `tarsia --version`?"),
        ("run m --thraeds 2", "did you mean --threads?"),
        ("run m --lables=x", "did you mean --labels?"),
        ("run m --inputs x", "did you mean --input?"),
        ("run m -json", "did you mean --json?"),
        ("run m --m 1", "did you mean --mean or --memory or --memory-limit?"),
        ("run m --zzzzzz", "see `tarsia run --help`"),
        ("train m --learning_rate 1", "did you mean --learning-rate?"),
        ("run m --hop 3", "expected --stream"),
        ("run m --stream --carry state", "expected OUTPUT=INPUT"),
        ("run m --stream --dump d", "--dump is for one run"),
        ("compare a b c", "put -i before"),
        ("compare a --tolerance 0", "above 0"),
    ],
)
def test_wrong_usage(space, words, phrase):
    space.refuses(words.split(), phrase, status=2)


def test_options_may_come_first_and_two_dashes_end_them(space):
    space.write("-odd.tflite", EXAMPLE.read_bytes())
    assert parse_json(space.call("inspect", "--json", "--", "-odd.tflite").stdout)["macs"] > 0


def test_isas(space, isas):
    assert isas[0] == "generic"
    assert space.json("isas") == {"isas": isas}
    for isa in isas:
        assert space.json("plan", EXAMPLE, "--isa", isa)["isa"] == isa


def test_a_closed_pipe_is_an_error_and_not_a_signal(binary):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([binary, "--help"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == 1
    assert "Broken pipe" in result.stderr


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


def test_outputs_are_written_all_or_none(space):
    model = space.model(echo_model(tensor(np.uint8, [1], "small"), tensor(np.uint8, [999], "big")))
    inputs = ["-i", space.write("a.bin", b"a"), "-i", space.write("b.bin", bytes(999))]
    result = space.call("run", model, *inputs, "-o", "out", check=False, preexec_fn=limit_file_size)
    assert_refused(result, "cannot write out/1.npy")
    assert list((space.folder / "out").iterdir()) == []


@pytest.mark.parametrize(("command", "option"), WRITERS)
def test_paths_that_cannot_be_written(space, command, option):
    model = space.model(EXAMPLE.read_bytes())
    space.refuses([command, model, option, "no/such"], "no/such", "No such file")
    space.refuses([command, model, option, "."], "Is a directory")
    space.refuses([command, model, option, f"./{model}"], "it is the model")
    assert (space.folder / model).read_bytes() == EXAMPLE.read_bytes()


def test_a_replaced_file_keeps_its_mode_and_its_links(space):
    target = space.folder / space.write("target", "old")
    target.chmod(0o640)
    (space.folder / "link").symlink_to("target")
    space.call("plan", EXAMPLE, "-o", "link")
    assert (space.folder / "link").is_symlink()
    assert "buffers" in parse_json(target.read_text())
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_new_file_follows_the_umask(space):
    space.call("plan", EXAMPLE, "-o", "plan.json", umask=0o027)
    assert (space.folder / "plan.json").stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_written_directly(space):
    assert space.call("inspect", EXAMPLE, "--dot", "/dev/stdout").stdout.startswith("digraph")
