"""`cordon serve` beside a local `cordon eval`, on the same kind of candidates. None of them faults,
since the time after a fault goes to the driver and would hide the server's."""

import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import BUILD, CORDON, Aim, Bench, Row
from rows_eval import GPU, judge, write_candidates

CLIENTS = 64


def serve(bench: Bench, batch: str, count: int, isolation: str) -> float:
    """Seconds for each candidate, from the first request, so with the start of the server's run."""
    sys.path.append(str(BUILD / "lib/cordon/client"))
    client = __import__("cordon").Client(f"unix:{bench.root}/cordon.sock")
    wanted = write_candidates(bench, batch, count, faults=False)

    def send(name: str) -> str:
        result = client.evaluate("test0", (bench.root / name).read_text(), isolation=isolation)
        return str(result.report.get("attempts", [{}])[-1].get("outcome", result.message))

    command = [str(CORDON), "serve", "--problems", ".", *GPU]
    with subprocess.Popen(command, cwd=bench.root, env=bench.env, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline()
            start = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as threads:
                got = dict(zip(wanted, threads.map(send, wanted), strict=True))
            seconds = time.perf_counter() - start
        finally:
            server.terminate()
    if got != wanted:
        sys.exit(f"wrong outcomes: {got.items() - wanted.items()}")
    return seconds / count


def service(bench: Bench) -> Iterator[Row]:
    aim = Aim("90% of its rate", lambda ours, peer: 0.9 * ours <= peer)
    # The driver and the compiler are read from the disk before either side is timed.
    judge(bench, "warm", 5, *GPU, faults=False)
    for isolation, usual in {"process": 100, "worker": 300}.items():
        count = 5 * bench.size(usual)
        ours = serve(bench, f"served-{isolation}", count, isolation)
        peer = judge(bench, isolation, count, *GPU, "--isolation", isolation, faults=False)
        work = f"`serve`, isolation `{isolation}`, each of {count} candidates, {CLIENTS} clients"
        yield Row(work, 1000 * ours, "a local `eval` of as many", 1000 * peer, aim, "ms")
