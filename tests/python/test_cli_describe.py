"""The installed manual page and completions, tried in groff and in the shells themselves."""

import os
import pty
import re
import select
import subprocess

import pytest
from installation import call

# What is typed, and what one Tab makes of it, in a folder with model.tflite and photos/.
CASES = [
    ("qua", "quantize"),
    ("help insp", "help inspect"),
    ("--completion z", "--completion zsh"),
    ("run mo", "run model.tflite"),
    ("run --stream mo", "run --stream model.tflite"),
    ("run m --lab", "run m --labels"),
    ("run m --resize le", "run m --resize letterbox"),
    ("run m --resize=le", "run m --resize=letterbox"),
    ("run m -i mo", "run m -i model.tflite"),
    ("run m -i x=mo", "run m -i x=model.tflite"),
    ("run m -o ph", "run m -o photos"),
    ("run m -o mo", "run m -o mo"),
    ("run m --top mo", "run m --top mo"),
    ("train m -o mo", "train m -o model.tflite"),
    ("train m --optimizer s", "train m --optimizer sgd"),
    ("isas --epo", "isas --epo"),
    ("isas mo", "isas mo"),
]

# How each shell starts, and what makes it find the installed script.
SHELLS = {
    "bash": ("bash --norc -i", "source {share}/bash-completion/completions/tarsia"),
    "zsh": ("zsh -f -i", "fpath+={share}/zsh/site-functions; autoload compinit; compinit -u -D"),
    "zsh, sourced": ("zsh -f -i", "autoload compinit; compinit -u -D; . {share}/zsh/*/_tarsia"),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "model.tflite").touch()
    return tmp_path


@pytest.fixture(scope="module")
def options(tarsia):
    """Each command's options, by its help."""
    names = re.findall(r"^  ([a-z]+)  ", tarsia("--help").stdout, re.MULTILINE)
    pattern = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
    assert "run" in names
    return {name: set(pattern.findall(tarsia(name, "--help").stdout)) for name in names}


def bash_offers(prefix, *words):
    script = """source "$1"; shift; COMP_WORDS=(tarsia "$@") COMP_CWORD=$#
                _tarsia tarsia "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    path = prefix / "share" / "bash-completion" / "completions" / "tarsia"
    return call("bash", "-c", script, "bash", path, *words).stdout.split()


def fish_offers(prefix, folder, lines):
    script = """source $argv[1]; function tarsia; end
                for line in $argv[2..]; complete -C "tarsia $line"; echo END; end"""
    path = prefix / "share" / "fish" / "vendor_completions.d" / "tarsia.fish"
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    result = call("fish", "--no-config", "-c", script, path, *lines, cwd=folder, env=environment)
    assert result.stderr == ""
    blocks = result.stdout.split("END\n")[:-1]
    return [[line.split("\t")[0] for line in block.splitlines()] for block in blocks]


def type_into(command, keys, folder):
    """What an interactive shell prints on a terminal, until it ends."""
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "vt100"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shell = subprocess.Popen(
        command.split(), cwd=folder, env=environment, start_new_session=True, **streams
    )
    os.close(theirs)
    os.write(ours, keys.encode())
    printed = b""
    try:
        while select.select([ours], [], [], 60)[0] and (piece := os.read(ours, 4096)):
            printed += piece
    except OSError:
        pass  # Linux reports a closed terminal as an error.
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
    return printed.decode()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(prefix, folder, shell):
    command, setup = SHELLS[shell]
    lines = [
        setup.format(share=prefix / "share"),
        'tarsia() { echo "$*" >>typed; }',
        *(f"tarsia {typed}\t" for typed, _ in CASES),
        "exit\n",
    ]
    printed = type_into(command, "\n".join(lines), folder)
    found = [line.rstrip("/=") for line in (folder / "typed").read_text().splitlines()]
    assert found == [expected for _, expected in CASES], printed


def test_fish_completes(prefix, folder):
    offers = fish_offers(prefix, folder, [typed for typed, _ in CASES])
    for (typed, expected), found in zip(CASES, offers, strict=True):
        # Fish also offers looser matches, after the best.
        best = [word.rstrip("/") for word in found[:1]]
        assert best == ([] if typed == expected else expected.split()[-1:]), typed


def test_shells_offer_each_commands_options(prefix, folder, options):
    in_fish = fish_offers(prefix, folder, [f"{name} --" for name in options])
    for (name, listed), found in zip(options.items(), in_fish, strict=True):
        offered = set(bash_offers(prefix, name, "--"))
        assert offered == set(found)
        # `plan` takes the options of `train`, but does not list them.
        assert listed <= offered <= listed | (options["train"] if name == "plan" else set())


def test_offered_values_are_accepted(prefix, tarsia, options):
    seen = set()
    for name, listed in options.items():
        for option in sorted(listed - seen):
            seen.add(option)
            for value in bash_offers(prefix, name, option, ""):
                if not value.startswith("-"):
                    tarsia(name, option, value, "--help")
    assert bash_offers(prefix, "plan", "--fusion", "") == ["all", "epilogues", "none"]


def test_manual_has_every_option_and_no_warning(prefix, options):
    path = prefix / "share" / "man" / "man1" / "tarsia.1"
    result = call("groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=120n", path)
    assert result.stderr == ""
    body = result.stdout.split("\nCOMMANDS\n")[1].split("\nEXAMPLES\n")[0]
    found = {name: set() for name in options}
    _, *parts = re.split(r"^   (?:For )?(\w.*)\n", body, flags=re.MULTILINE)
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        for name in heading.split(", "):
            found[name] |= set(re.findall(r"^ {5,7}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
    assert found == options


@pytest.mark.parametrize("words", [[], ["tcsh"]])
def test_an_unknown_shell_is_refused(tarsia, words):
    result = tarsia("--completion", *words, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "expected one of bash, zsh, fish, found" in result.stderr
