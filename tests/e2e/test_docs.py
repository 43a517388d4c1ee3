"""The manual, followed as a reader would follow it."""

import re
import subprocess

import pytest
from harness import BUILD, REPOSITORY

pytestmark = pytest.mark.unsanitized

# A block is a file if the text before it ends by naming one, and a session if it is `console`.
BLOCK = re.compile(r"(?:`([\w/.]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.M | re.S)
END = "end of output\n"


def settled(text):
    """Without times, and without which device happened to be free."""
    text = re.sub(r"(?<=sim) +\d+(?= +\d+ +[\d.]+ s)", " DEVICE", text)
    return re.sub(r" +", " ", re.sub(r"\d+\.\d+ s\b", "TIME", text))


def as_pattern(shown):
    """`...` is any lines where it stands alone, and otherwise any part of a line."""
    lines = settled(shown).splitlines(keepends=True)
    return "".join(
        r"(.*\n)*" if line.strip() == "..." else ".*".join(map(re.escape, line.split("...")))
        for line in lines
    )


@pytest.mark.parametrize(("page", "commands"), [("README.md", 3), ("docs/tutorial.md", 10)])
def test_a_pages_commands_print_what_it_shows(project, page, commands):
    script, steps = "", []
    for name, language, text in BLOCK.findall((REPOSITORY / page).read_text()):
        if language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                script += f"{command}\nstatus=$?; printf '{END}'; (exit $status)\n"
                steps.append((command, shown))
        elif name:
            script += f"install -D -m 644 /dev/stdin {name} <<'END'\n{text}END\n"
    assert len(steps) >= commands
    environment = project.env | {"PATH": f"{BUILD / 'bin'}:{project.env['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script], cwd=project.root, env=environment, capture_output=True, text=True
    )
    for (command, shown), output in zip(steps, done.stdout.split(END)[:-1], strict=True):
        assert re.fullmatch(as_pattern(shown), settled(output)), f"{command}\n{output}"
    assert not re.search(r"^[\w/]+: ", done.stderr, re.M), "a command complained"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]:
        prose = BLOCK.sub("", page.read_text())
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
