"""The HTML page, in headless Chromium."""

import html
import json
import re
import subprocess

import pytest
from harness import kernel, wait_for
from upstreams import HEADER, WRONG, new_tiles, shell_user

HELPERS = """
const all = (selector, under = document) => [...under.querySelectorAll(selector)];
const names = () => all('.task .name').map(name => name.textContent);
const search = text => {
    all('#search')[0].value = text;
    all('#search')[0].dispatchEvent(new Event('input'));
    return all('.task')[0];
};
const mouse = (element, type, share) => {
    const box = element.getBoundingClientRect();
    const clientX = box.left + share * box.width;
    element.dispatchEvent(new MouseEvent(type, {clientX, clientY: box.top + 5}));
};
const painted = canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, 1).data]
    .filter((_, i) => i % 4 == 3).map(alpha => +(alpha > 0));
"""


def in_browser(project, page, script):
    """Opens a copy of the page away from its run, and returns what the script does."""
    copy = project.scratch / "copy.html"
    copy.write_text(
        page.read_text()
        + f"""<script>{{{HELPERS}
        let answer;
        try {{ answer = (() => {{{script}}})(); }} catch (error) {{ answer = error.stack; }}
        document.body.textContent = JSON.stringify(answer); }}</script>"""
    )
    browser = subprocess.run(
        [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            "--window-size=1280,900",
            f"--user-data-dir={project.scratch / 'browser'}",
            "--dump-dom",
            copy.as_uri(),
        ],
        env=project.env | {"HOME": str(project.scratch)},
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    wait_for(lambda: not project.processes())
    # An exception, or anything that the page tried to load, would be said on the console.
    assert not re.search(r":CONSOLE.*(Uncaught|Content Security)", browser.stderr), browser.stderr
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", browser.stdout, re.S)[1]))


def test_the_page_shows_verdicts_evidence_logs_devices_and_the_map(project):
    tiles = new_tiles(project)
    broken = tiles.commit("Scale by three", {HEADER: WRONG})
    shell_user(project, "user")
    project.kernel_task("wrong", kernel("if (i < n) y[i] = 2 * x[i] + (i >= 496 && i < 512);"))
    project.shell_task("chatty", "echo all is well")
    markup = "<img src=x onerror=alert(1)><!--<script>"
    project.shell_task(markup, f"printf '</script>{markup}\\377\\0'; exit 1")
    project.run("-d", "0-1", "--sim-fault", "1:ecc", "--html", "page.html")
    seen = in_browser(
        project,
        project.root / "page.html",
        """
        const seen = {state: all('#state')[0].innerText, remarks: all('#remarks')[0].innerText,
                      names: names(), tracks: all('#tracks .name').map(name => name.innerText)};
        seen.markup = all('.log', search('<img'))[0].textContent;
        seen.images = all('img').length;
        seen.log = all('.log', search('chatty'))[0].textContent;
        seen.pinned = search('pinned:').innerText;
        const map = all('.map', search('wrong/task'))[0];
        seen.map = painted(map);
        mouse(map, 'mousemove', 0.5);
        seen.cell = all('figcaption')[0].innerText;
        mouse(all('.track')[1], 'mousemove', 0.99);
        seen.bar = all('#pointed')[0].innerText;
        return seen;
        """,
    )
    assert seen["state"] == "cordon: Failed"
    assert "QUARANTINED cudasim device 1" in seen["remarks"]
    assert seen["names"] == [markup, "wrong", "user", "chatty"]
    assert seen["tracks"] == ["cudasim device 0", "cudasim device 1", "builds"]
    assert (seen["markup"], seen["images"]) == (f"</script>{markup}\ufffd\ufffd", 0)
    assert seen["log"] == "all is well\n"
    assert f"{tiles.pin[:12]}..{broken[:12]}" in seen["pinned"]
    assert f"pin: tiles {tiles.pin[:12]} on device 0: pass" in seen["pinned"]
    assert seen["map"] == [0] * 62 + [1] * 2 + [0] * 61
    assert seen["cell"] == "y[496] to y[503]: wrong"
    assert re.match(r"device: quarantined, .*ECC", seen["bar"])


def test_the_page_draws_the_two_sides_of_a_race(project):
    project.kernel_task("t", kernel("if (i == 0) y[0] = 1;\nif (i == 256) y[0] = 2;"))
    project.run("--retries", 0, "--html", "page.html")
    script = "return [...all('.race')[0].children].map(part => part.innerText)"
    *who, first, missing, second = in_browser(project, project.root / "page.html", script)
    assert sorted(zip(who, (first, second), strict=True)) == [
        (f"thread (0, 0, 0) of block ({block}, 0, 0)", f"write of y[0]\nt/kernel.cu:{5 + block}")
        for block in (0, 1)
    ]
    assert missing.startswith("no __threadfence()")


@pytest.mark.unsanitized
def test_5000_tasks_can_be_searched_filtered_and_found_in_the_timeline(project):
    log = project.write("elsewhere/log", "from another node")
    events = [{"event": "run", "format": 1, "tasks": 5000, "working_directory": "/"}]
    for i in range(5000):
        outcome, verdict = ("crash", "fail") if i == 2500 else ("pass", "pass")
        events += [
            {"event": "task", "name": f"t{i}", "platform": "cuda"},
            {"event": "start", "ms": 10 * i, "task": i, "device": "node:0", "log": str(log)},
            {
                "event": "end",
                "attempt": i,
                "outcome": outcome,
                "microseconds": 10_000,
                "logged": True,
            },
            {"event": "verdict", "ms": 10 * i + 10, "task": i, "verdict": verdict},
        ]
    project.write("out/journal.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    assert project.cordon("report", "out", "--html", "page.html").code == 1
    seen = in_browser(
        project,
        project.root / "page.html",
        """
        const seen = {first: names()}, track = all('.track')[0];
        all('#more')[0].click();
        seen.more = names().length;
        seen.log = all('.log', search('t4999'))[0].textContent;
        search('');
        all('#verdicts [value=fail]')[0].click();
        seen.failed = names();
        mouse(track, 'mousedown', 0.75);
        mouse(track, 'mouseup', 0.875);
        mouse(track, 'mousedown', 0.5);
        mouse(track, 'mouseup', 0.5);
        seen.clicked = names();
        all('#unzoom')[0].click();
        mouse(track, 'mousemove', 0.5);
        seen.bar = all('#pointed')[0].innerText;
        return seen;
        """,
    )
    assert (seen["first"][:2], len(seen["first"]), seen["more"]) == (["t2500", "t0"], 200, 400)
    assert (seen["log"], seen["failed"]) == ("from another node", ["t2500"])
    (clicked,) = seen["clicked"]
    assert abs(int(clicked[1:]) - 5000 * 0.8125) < 15
    assert seen["bar"].startswith("attempt of t2500: crash"), "a failure is not lost among passes"
