"""Reading what `cordon health` reports."""

import json

# One small shape, so that a soak has nothing to search.
SOAK = ("--level", "soak", "--m", "32", "--n", "32", "--k", "32")


def states(run):
    """A letter for each device: healthy, quarantined or unchecked."""
    return "".join(device["state"][0] for device in run.report["devices"])


def reason(run, index):
    return run.report["devices"][index]["reason"]


def notes(run, index):
    return "\n".join(run.report["devices"][index]["notes"])


def rates(run, index):
    return {rate["name"]: rate for rate in run.report["devices"][index]["rates"]}


def log_entries(path):
    """The whole lines so far."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def requests(path):
    """When each was made, and its name."""
    return [(e["ms"], e["request"]["do"]) for e in log_entries(path) if "request" in e]
