"""`--help`, and what must follow it: the manual page, the completions and docs/commands.md."""

import functools
import os
import pty
import re
import select
import shlex
import subprocess

import pytest
from harness import BUILD, CORDON, REPOSITORY

pytestmark = pytest.mark.unsanitized


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, ""), command
    return done.stdout


@functools.cache
def helps():
    names = re.findall(r"^  ([a-z-]+)  ", output_of(CORDON, "--help"), re.M)
    assert {"run", "exec"} < set(names)
    return {name: output_of(CORDON, name, "--help") for name in names}


def options_of(command):
    """By long name: the spelling, as in `-j, --jobs N`, and the description."""
    rows = re.findall(r"^  ((?:-\w, )?(--[\w-]+)\S*) +(.*)", helps()[command], re.M)
    return {name: (usage.replace("=", " ", 1), text) for usage, name, text in rows}


def examples_of(command):
    lines = helps()[command].partition("\nExamples:\n")[2].strip("\n").splitlines()
    return [line.strip().partition("  ")[0] for line in lines]


def test_the_version_is_the_changelogs():
    newest = re.search(r"^## (\S+)", (REPOSITORY / "CHANGELOG.md").read_text(), re.M)[1]
    assert output_of(CORDON, "--version") == f"cordon {newest}\n"


def test_each_command_has_examples_whose_options_it_takes():
    for command in helps():
        assert examples_of(command), command
        assert output_of(CORDON, "help", command) == helps()[command]
        for example in examples_of(command):
            program, name, *words = shlex.split(example.partition(" -- ")[0])
            assert (program, name) == ("cordon", command)
            # Options are parsed in order, so a bad one ends the program before the last does.
            assert output_of(CORDON, name, *words, "--help") == helps()[command]


def test_the_manual_page_has_every_command_option_and_example_and_no_warning():
    page = BUILD / "share/man/man1/cordon.1"
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
    output_of("man", "--warnings=w", "-l", page, env=environment)
    text = output_of("man", "-l", page, env=environment | {"MANWIDTH": "400"})
    for command in helps():
        assert f"cordon {command} [OPTION...]" in text
        for example in examples_of(command):
            assert example in text
        for usage, description in options_of(command).values():
            entry = rf"{re.escape(usage)}\s+{re.escape(description.replace('`', ''))}\.\s+For "
            assert re.search(rf"{entry}.*\b{command}\b", text), (command, usage)
    assert re.search(r"EXIT STATUS\n +0 +Nothing failed", text)
    assert re.search(r"CORDON_CACHE_LIMIT\n +The size to which the cache is", text)


def reference_rows(heading):
    """The cells of each row of the first table under a heading of docs/commands.md."""
    text = (REPOSITORY / "docs/commands.md").read_text().partition(f"# {heading}\n")[2]
    table = re.search(r"(^\|.*\n)+", text, re.M)[0].splitlines()[2:]
    return [[c.strip().replace("\\|", "|") for c in re.split(r"(?<!\\)\|", r)[1:-1]] for r in table]


def test_the_reference_lists_the_commands_and_options_of_help_and_no_others():
    assert {row[0].split()[1].strip("`") for row in reference_rows("Commands")} == set(helps())

    rows = [["`run`", *row] for row in reference_rows("Options of `run`")]
    rows += reference_rows("Options of other commands")
    listed = {
        (command, usage.strip("`")): default
        for commands, usage, _, default in rows
        for command in re.findall(r"`(.*?)`", commands)
    }
    real = {
        (command, usage): description
        for command in helps()
        for name, (usage, description) in options_of(command).items()
        if name != "--help" and (command == "run" or name not in options_of("run"))
    }
    assert set(listed) == set(real), "docs/commands.md needs a row for each option"
    for option, description in real.items():
        numbers = re.findall(r"\d+", description.partition("(default: ")[2])
        assert set(numbers) <= set(re.findall(r"\d+", listed[option])), option


SHELLS = {
    "bash": (["bash", "--norc", "-i"], 'source "$SHARE/bash-completion/completions/cordon"'),
    "zsh": (
        ["zsh", "-f", "-i"],
        'fpath=("$SHARE/zsh/site-functions" $fpath); autoload compinit; compinit -u -D',
    ),
}


@pytest.fixture(params=SHELLS)
def typed(request, tmp_path):
    """Types after `cordon ` in a real shell on a terminal, and returns the words that it runs."""
    (tmp_path / "my tasks").mkdir()
    (tmp_path / "result.json").touch()
    command, setup = SHELLS[request.param]
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "SHARE": BUILD / "share"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen(
        ["setsid", "--ctty", *command], cwd=tmp_path, env=environment | {"TERM": "dumb"}, **streams
    )

    def enter(line):
        os.write(ours, f"{line}\n".encode())
        shown = b""
        while not (found := re.search(rb"RAN (.*);\r\n", shown)):
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 65536)
        return [word.rstrip("/") for word in found[1].decode().split(";")]

    enter(setup + "; cordon() { printf 'R''AN '; printf '%s;' \"$@\"; echo; }; cordon ready")
    yield lambda text: enter(f"cordon {text}")
    shell.kill()
    shell.wait()
    os.close(ours)
    os.close(theirs)


def test_tab_completes_every_command_and_option(typed):
    for command in helps():
        assert typed(f"{command[:-1]}\t") == [command]
        names = options_of(command)
        for name in names:
            if sum(other.startswith(name[:-1]) for other in names) == 1:
                assert [w.rstrip("=") for w in typed(f"{command} {name[:-1]}\t")] == [command, name]


def test_tab_completes_values_and_paths_and_only_what_fits(typed):
    for text, words in {
        "--vers\t": ["--version"],
        "-p hips\t": ["-p", "hipsim"],
        "my\t": ["my tasks"],
        "run my\t": ["run", "my tasks"],
        "run --platform cudas\t": ["run", "--platform", "cudasim"],
        "run --isolation=w\t": ["run", "--isolation=worker"],
        "run --all -r g\t": ["run", "--all", "-r", "graph"],
        "run --json res\t": ["run", "--json", "result.json"],
        "run --json=res\t": ["run", "--json=result.json"],
        "run --out \t": ["run", "--out", "my tasks"],
        "run --out=\t": ["run", "--out=my tasks"],
        "run --retries res\t": ["run", "--retries", "res"],
        "eval --score ge\t": ["eval", "--score", "geomean"],
        "health --dtype tf\t": ["health", "--dtype", "tf32"],
        "init --retr\t": ["init", "--retr"],
        "quarantine cl\t": ["quarantine", "clear"],
        "quarantine add cl\t": ["quarantine", "add", "cl"],
        "exec -- sha512s\t": ["exec", "--", "sha512sum"],
        "exec -- sha512sum res\t": ["exec", "--", "sha512sum", "result.json"],
    }.items():
        assert typed(text) == words, text
