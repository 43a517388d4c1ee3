"""Many clients send requests to one `cordon serve` on simulated devices, of which some go bad,
while connections drop and the server is killed. Each accepted request must get exactly one final
status, which must be the right one, and memory must stay flat. It exits with 1 if not."""

import argparse
import collections
import contextlib
import http.client
import json
import random
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench import from_tests, kilobytes

HARNESS, SOURCES = from_tests("harness"), from_tests("candidates")

# Devices 0 and 5 stay healthy.
DRILLS = ["1:ecc,after=20", "2:lost,after=40", "3:corrupt,after=60", "4:silent,after=80"]
# Each source, with the outcome that it must get and how often it is sent.
CANDIDATES = {"RIGHT": ("pass", 880), "WRONG": ("mismatch", 100), "FAULTING": ("fault", 18)}
CANDIDATES["BROKEN"] = ("build_error", 2)
# The shares of the requests after which the server is killed. Memory is compared in the long life
# between the last two.
KILLS = [0.02, 0.05, 0.1, 0.15, 0.2, 0.99]
MOST_GROWTH = 1.1

Json = dict[str, Any]


class Soak:
    def __init__(self, server: Any) -> None:
        self.server = server
        self.finals: dict[str, Json] = {}
        self.counts: collections.Counter[str] = collections.Counter()
        self.errors: list[str] = []

    def drop(self, request: Json, chance: random.Random) -> None:
        """Hangs up in the middle of the request, or before its answer."""
        body = json.dumps(request).encode()
        head = f"POST /v1/requests?wait=60 HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
        with contextlib.suppress(OSError), contextlib.closing(self.server.connect()) as connection:
            connection.send(head.encode() + body[: chance.choice([len(body) // 2, len(body)])])
            self.counts["connections dropped"] += 1

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException):
                code, answer = self.server.call(method, path, body)
                if code in (200, 202):
                    return dict(answer)
                if code not in (429, 503):
                    sys.exit(f"{method} {path}: {answer}")
            self.counts["calls repeated"] += 1
            time.sleep(0.2)

    def send(self, number: int) -> None:
        chance, name = random.Random(number), str(number)
        (kind,) = chance.choices(list(CANDIDATES), [weight for _, weight in CANDIDATES.values()])
        files = {"task.yaml": HARNESS["MANIFEST"], "golden.c": HARNESS["GOLDEN"]}
        uploaded = {"files": files | {"kernel.cu": HARNESS["kernel"]()}}
        problem = chance.choices(["task", "other", uploaded], [6, 3, 1])[0]
        request = {"id": name, "problem": problem, "source": SOURCES[kind], "reward": 1}
        request |= {"trials": 1, "case": "other", "priority": chance.randrange(2)}
        fate = chance.choices(["done", "expired", "cancelled"], [98, 1, 1])[0]
        if fate == "expired":
            request["deadline"] = chance.uniform(0.001, 1)
        if chance.random() < 0.1:
            self.drop(request, chance)
        status = self.call("POST", "/v1/requests", request)
        if fate == "cancelled":
            time.sleep(chance.random())
            status = self.call("DELETE", f"/v1/requests/{name}")
        # From here on the server has accepted it, so a 404 means that it was lost.
        while not status["final"]:
            status = self.call("GET", f"/v1/requests/{name}?wait=30")
        if chance.random() < 0.1 and self.call("POST", "/v1/requests", request) != status:
            self.errors.append(f"{name} got another answer when it was repeated")
        self.finals[name] = status
        self.check(status, fate, CANDIDATES[kind][0])

    def check(self, status: Json, fate: str, wanted: str) -> None:
        result, is_done = status["result"], status["state"] == "done"
        attempts = result.get("attempts", [])
        own = [attempt["outcome"] for attempt in attempts if not attempt["excuse"]]
        self.counts[f"{status['state']}: {result['verdict']}"] += 1
        self.counts["attempts excused"] += len(attempts) - len(own)
        is_right = (
            own[-1:] == [wanted] and result["reward"] == (wanted == "pass")
            if is_done
            else status["state"] == fate and result["reward"] is None
        )
        if not is_right:
            self.errors.append(f"wanted {wanted} or {fate}: {status}")


def megabytes(server: Any) -> tuple[float, float]:
    """The resident memory of the server, and of the largest of its runs."""
    runs = [0]
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"eval\0--out\0{server.spool}" in (process / "cmdline").read_text():
                runs.append(kilobytes(f"{process}/status", "VmRSS"))
    return kilobytes(f"/proc/{server.process.pid}/status", "VmRSS") / 1000, max(runs) / 1000


def run(project: Any, clients: int, count: int) -> list[str]:
    project.kernel_task("task")
    project.kernel_task("other")
    drills = [f"--sim-fault={drill}" for drill in DRILLS]
    memory: list[tuple[float, float]] = []
    with from_tests("service")["Server"](project, "-p", "cudasim", "-d", "0-5", *drills) as server:
        soak, kills, start = Soak(server), list(KILLS), time.monotonic()
        with ThreadPoolExecutor(clients) as threads:
            work = [threads.submit(soak.send, number) for number in range(count)]
            while kills or not all(each.done() for each in work):
                time.sleep(0.25)
                if len(kills) == 1:
                    memory.append(megabytes(server))
                if kills and sum(each.done() for each in work) >= kills[0] * count:
                    del kills[0]
                    server.process.kill()
                    print(project.finish(server.process).err, end="")
                    server.start()
        for each in work:
            each.result()
        seconds = time.monotonic() - start
        changed = [name for name in soak.finals if server.status(name) != soak.finals[name]]
        devices = server.call("GET", "/v1/devices")[1]["devices"]
    query = "SELECT count(*), count(answered) FROM requests"
    with contextlib.closing(sqlite3.connect(server.spool / "spool.db")) as database:
        accepted, answered = database.execute(query).fetchone()
    print(f"{clients} clients, {count} requests, {len(KILLS)} kills: {seconds:.0f} s")
    print(f"accepted {accepted}, answered {answered}, changed afterwards {len(changed)}")
    print(*(f"{name}: {number}" for name, number in sorted(soak.counts.items())), sep="\n")
    bad = [device["id"] for device in devices if device["state"] != "healthy"]
    print("quarantined devices:", *bad)
    checks = {
        "a request was lost, or has two answers": accepted == answered == count and not changed,
        "a healthy device is in quarantine": not {"0", "5"} & set(bad),
    }
    for name, samples in zip(
        ("the server", "its largest run"), zip(*memory, strict=True), strict=True
    ):
        quarter = len(samples) // 4
        peaks = [max(samples[i * quarter : (i + 1) * quarter]) for i in range(4)]
        print(f"peak MB of {name}, in each quarter of its long life:", *(f"{p:.1f}" for p in peaks))
        checks[f"the memory of {name} grew"] = max(peaks[2:]) <= MOST_GROWTH * max(peaks[:2])
    return soak.errors + [failure for failure, is_met in checks.items() if not is_met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--requests", type=int, default=10000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        project = HARNESS["Project"](Path(directory), Path(directory) / "cache")
        errors = run(project, options.clients, options.requests)
    sys.exit("\n".join([*errors[:20], f"{len(errors)} errors"]) if errors else 0)


if __name__ == "__main__":
    main()
