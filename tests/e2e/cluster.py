"""A real Slurm on loopback, with its own key, ports and files."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import wait_for

NODES = ("n1", "n2")
GPUS = 2
SEARCH = f"{os.environ['PATH']}:/usr/sbin"

SETTINGS = """\
ClusterName=cordon
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
ProctrackType=proctrack/linuxproc
TaskProlog={home}/prolog
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=5
GresTypes=gpu
{nodes}
PartitionName=all Nodes=ALL Default=YES
PartitionName=closed Nodes=ALL State=DOWN
"""
NODE = "NodeName={} NodeHostname=localhost NodeAddr=127.0.0.1 Port={} CPUs=4 Gres=gpu:{}"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


class Cluster:
    def __init__(self):
        for program in ("munged", "mungekey", "slurmctld", "slurmd", "sbatch"):
            if not shutil.which(program, path=SEARCH):
                pytest.skip(f"{program} is not installed")
        # Not under pytest's directory: a socket's path must be short.
        self.home = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.env = {"SLURM_CONF": str(self.home / "slurm.conf"), "PATH": SEARCH}
        self.daemons = {}

    def start(self, nodes):
        home = self.home
        home.chmod(0o755)
        for name in ("state", *nodes):
            (home / name).mkdir()
        port, *ports = free_ports(1 + len(nodes))
        lines = "\n".join(NODE.format(*node, GPUS) for node in zip(nodes, ports, strict=True))
        (home / "slurm.conf").write_text(
            SETTINGS.format(home=home, user=getpass.getuser(), port=port, nodes=lines)
        )
        # Slurm wants a device file for each GPU, and anyone can make a link to one.
        for number in range(GPUS):
            (home / f"gpu{number}").symlink_to("/dev/null")
        (home / "gres.conf").write_text(
            f"Name=gpu File={home}/gpu[0-{GPUS - 1}] Flags=nvidia_gpu_env\n"
        )
        # Each node has stand-in GPUs of its own.
        (home / "prolog").write_text('#!/bin/sh\necho "export STANDIN=$STANDIN/$SLURMD_NODENAME"\n')
        (home / "prolog").chmod(0o755)
        self.say("mungekey", f"--keyfile={home}/key")
        files = ("key", "pid", "seed", "log")
        munge = [f"--{kind}-file={home}/{kind}" for kind in files]
        self.spawn("munged", "munged", "--foreground", f"--socket={home}/munge", *munge)
        self.await_daemons(lambda: (home / "munge").exists())
        self.spawn("controller", "slurmctld", "-D")
        # Whoever calls before it listens waits a second to try again.
        self.await_daemons(lambda: "Running as primary" in (home / "controller.out").read_text())
        for node in nodes:
            self.spawn(node, "slurmd", "-D", "-N", node)
        idle = ["idle"] * len(nodes)
        self.await_daemons(lambda: self.say("sinfo", "-hNp", "all", "-o%T").split() == idle)

    def spawn(self, name, *command):
        with (self.home / f"{name}.out").open("w") as log:
            self.daemons[name] = subprocess.Popen(
                command, env=self.env, cwd=self.home, stdout=log, stderr=log
            )

    def await_daemons(self, is_ready):
        def check():
            for name, daemon in self.daemons.items():
                assert daemon.poll() is None, (self.home / f"{name}.out").read_text()
            return is_ready()

        wait_for(check)

    def say(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def jobs(self, *fields):
        """These of squeue's fields for every job that there has been, in their order."""
        lines = self.say("squeue", "-hr", "--states=all", "--sort=i", "-o", "|".join(fields))
        return [tuple(line.split("|")) for line in lines.splitlines()]

    def steps(self, node=None):
        """The slurmstepd processes, which leave their slurmd but keep its directory's sockets."""
        found = set()
        for path in self.home.glob(f"{node or 'n?'}/*_*.*"):
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as peer:
                peer.connect(str(path))
                found.add(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED))
        return found

    def cut_power(self, node, job_processes):
        """Nothing of the node gets to say a word. The controller would take minutes to miss it."""
        self.daemons[node].kill()
        kill([*self.steps(node), *job_processes])
        self.say("scontrol", "update", f"nodename={node}", "state=down", "reason=not responding")

    def stop(self):
        kill(self.steps())
        for daemon in self.daemons.values():
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.home)


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
