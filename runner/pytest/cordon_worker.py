"""A pytest worker: a real pytest session, whose loop over the tests is replaced by jobs from cordon
(orchestrator/kinds/pytest/worker.c). The worker says {"forked": true}, and is sent {"arguments",
"poison", "shares"}.

If that message has "preloads", the worker lists the tests and ends. Otherwise it says {"ready":
true} once it has collected them, and takes one job at a time until the channel closes:

    {"test": NODE_ID}     runs the test, or says whether the file could be collected
    {"coverage": true}    combines the workers' coverage data, and reports on it

A job is answered with {"result"}, as in cordon_results.py. Before that may come {"late"}: a fixture
that the last test had left set up has failed in its teardown.
"""

from __future__ import annotations

import faulthandler
import gc
import io
import os
import socket
import sys
import time
from collections.abc import Generator
from typing import Any

import pytest
from cordon_device import release_cached_memory, synchronize
from cordon_forks import Message, receive, send
from cordon_listing import Listing
from cordon_poison import Poison
from cordon_preload import Observer
from cordon_results import Results, describe_exception, describe_failure
from cordon_sources import distrust_old_bytecode
from cordon_triton import shorten_autotuning

Wrapper = Generator[None, Any, None]


class Worker:
    """The plug-in."""

    def __init__(self, channel: socket.socket, trace: int, listing: Listing | None) -> None:
        self.channel, self.trace, self.listing = channel, trace, listing
        self.log = os.fdopen(os.dup(1), "w", errors="backslashreplace")
        self.results = Results()
        self.collections: dict[str, Message] = {}
        self.coverage: Any = None
        self.poison: Poison | None = None
        self.has_run = self.has_listed = self.is_broken = self.shares_device = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        # pytest-cov erases all data files as it starts, which only the listing may do.
        if not self.listing:
            early_config.known_args_namespace.cov_append = True
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        """Turns off xdist, and the reports that each worker would write over with its own share."""
        option = config.option
        option.numprocesses, option.dist, option.tx, option.distload = None, "no", [], False
        option.xmlpath = option.htmlpath = option.report_log = None
        option.maxfail = 0
        if option.basetemp:
            os.makedirs(option.basetemp, exist_ok=True)
            option.basetemp = os.path.join(option.basetemp, f"worker-{os.getpid()}")
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager
        faulthandler.enable(self.trace, all_threads=False)
        self.coverage = getattr(plugins.get_plugin("_cov"), "cov_controller", None)
        for name in ["_cov"] if self.listing else ["_cov", "lfplugin", "nfplugin"]:
            if plugins.has_plugin(name):
                plugins.unregister(name=name)
        reporter = plugins.get_plugin("terminalreporter")
        if reporter:
            reporter.showfspath = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Wrapper:
        """Cordon shows the progress, so the terminal reporter need not keep any report."""
        (yield).force_result(("", "", ""))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.collections[report.nodeid or "."] = (
            describe_failure(report, "the collection") if report.failed else {"outcome": "pass"}
        )
        if self.listing:
            self.listing.add_collector(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.results.add(report)

    def tear_down(self, session: pytest.Session, next_item: pytest.Item | None) -> None:
        try:
            session._setupstate.teardown_exact(next_item)
        except (Exception, pytest.fail.Exception):
            if not self.is_broken:
                send(self.channel, {"late": describe_exception("the teardown of a shared fixture")})

    def run_test(self, session: pytest.Session, positions: list[int]) -> Message:
        """Each test is followed by the one that follows it in plain pytest, as far as its teardown
        is concerned. If another comes next, what is left is torn down before that one."""
        self.results = Results()
        if self.shares_device:
            shorten_autotuning()
        started = time.perf_counter()
        for position in positions:
            item, *following = session.items[position : position + 2]
            self.tear_down(session, item)
            next_item = following[0] if following else session
            item.ihook.pytest_runtest_protocol(item=item, nextitem=next_item)
        fault = synchronize()
        self.is_broken = fault is not None
        result = self.results.sum_up(fault)
        if self.poison and not self.is_broken:
            self.is_broken = not self.poison.amend(result)
        if not self.is_broken:
            release_cached_memory()
        if self.coverage:
            self.coverage.cov.save()
        # The first test also pays for opening the device.
        result["own_us"] = int((time.perf_counter() - started) * 1e6) * self.has_run
        result["is_broken"] = self.is_broken
        self.has_run = True
        text = self.results.text()
        self.log.write(text)
        self.log.flush()
        result["has_log"] = bool(text) or session.config.option.capture in ("no", "tee-sys")
        return result

    def report_coverage(self, config: pytest.Config) -> Message:
        from coverage.results import should_fail_under

        self.coverage.finish()
        settings, text = self.coverage.cov.config, io.StringIO()
        total = self.coverage.summary(text) or 0
        print(text.getvalue(), file=self.log, flush=True)
        least = config.option.cov_fail_under
        least = settings.fail_under if least is None else least
        result = {"outcome": "pass", "is_broken": True, "has_log": True}
        if should_fail_under(total, least or 0, settings.precision):
            message = f"the coverage is {total:.2f}%, which is below {least:g}%"
            result |= {"outcome": "task_error", "message": message, "detail": text.getvalue()}
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self.listing:
            send(self.channel, {"listing": self.listing.finish(session, bool(self.coverage))})
            self.has_listed = True
            return True
        positions: dict[str, list[int]] = {}
        for position, item in enumerate(session.items):
            positions.setdefault(item.nodeid, []).append(position)
        send(self.channel, {"ready": True})
        while not self.is_broken and (job := receive(self.channel)[0]):
            if "coverage" in job:
                result, self.coverage = self.report_coverage(session.config), None
            elif job["test"] in positions:
                result = self.run_test(session, positions[job["test"]])
            else:
                result = self.collections.get(job["test"]) or Results.missing()
            with open("/proc/self/statm") as file:
                result["bytes"] = int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")
            send(self.channel, {"result": result})
        self.tear_down(session, None)
        session.testsfailed = 0
        return True


def work(channel: socket.socket, trace: int, environment: dict[str, str]) -> int:
    """Returns the exit code. `environment` is the one that the worker was given."""
    send(channel, {"forked": True})
    request = receive(channel)[0]
    if not request:
        return 0
    listing = None
    if "preloads" in request:
        listing = Listing(Observer(request["imports"], environment), request["preloads"])
        gc.set_threshold(100_000)  # It only imports and collects, which leaves little garbage.
    # pytest would warn of each plug-in that the server has imported ahead of it.
    hook: Any = sys.modules["_pytest.assertion.rewrite"].AssertionRewritingHook
    hook._warn_already_imported = lambda self, name: None
    distrust_old_bytecode()
    sys.argv[1:] = request["arguments"]
    worker = Worker(channel, trace, listing)
    worker.shares_device = request["shares"]
    if request.get("poison") and not listing:
        worker.poison = Poison()
    status = int(pytest.main(request["arguments"], [worker]))
    return 0 if worker.has_listed or worker.is_broken else status
