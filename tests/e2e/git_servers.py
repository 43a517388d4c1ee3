"""Git servers on loopback, for the repositories in one directory."""

import base64
import contextlib
import getpass
import http.server
import os
import socket
import ssl
import subprocess
import threading
from pathlib import Path

from harness import wait_for
from upstreams import GIT_ENVIRONMENT


def quietly(*command, **options):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


class Handler(http.server.BaseHTTPRequestHandler):
    """Git's smart protocol, for fetches."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.serve("advertisement", b"001e# service=git-upload-pack\n0000", "--advertise-refs")

    def do_POST(self):
        self.serve("result", b"")

    def serve(self, kind, preamble, *flags):
        server = self.server
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        basic = self.headers.get("Authorization", "Basic ").split(" ")[1]
        password = base64.b64decode(basic).decode().partition(":")[2]
        server.passwords.add(password)
        if server.token not in (None, password):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        server.requests.append(self.command)
        repository = server.directory / self.path.split("/")[1]
        if not repository.exists():
            self.send_error(404)
            return
        git = ["git", "-c", "uploadpack.allowAnySHA1InWant=true", "upload-pack", "--stateless-rpc"]
        output = subprocess.run(
            [*git, *flags, repository], input=request, env=GIT_ENVIRONMENT, stdout=subprocess.PIPE
        ).stdout
        body = preamble + output
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body[: len(body) // 2])
            if server.stalls == self.command:
                server.has_stalled.set()
                server.may_go_on.wait()
            self.wfile.write(body[len(body) // 2 :])


@contextlib.contextmanager
def https_server(directory):
    """Set `token` to require one, and `stalls` to GET or POST to stop half way through those."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.certificate = directory / "server.pem"
    key = directory / "server.key"
    if not key.exists():
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        quietly(*make.split(), "-subj", "/CN=127.0.0.1", "-keyout", key, "-out", server.certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server.certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.directory, server.url = directory, f"https://127.0.0.1:{server.server_port}"
    server.token, server.stalls, server.requests, server.passwords = None, None, [], set()
    server.has_stalled, server.may_go_on = threading.Event(), threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        yield server
    finally:
        server.may_go_on.set()
        server.shutdown()
        server.server_close()


class SshServer:
    """OpenSSH's server, which takes one key, and an agent that can be given it."""

    def __init__(self, directory):
        self.directory, self.processes = directory, []
        directory.mkdir()
        for name in ("host", "user"):
            quietly("ssh-keygen", "-t", "ed25519", "-N", "", "-f", directory / name)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}"
        self.agent = directory / "agent"

    def __enter__(self):
        if os.geteuid() == 0:
            # The server's empty chroot, which its service would have made.
            Path("/run/sshd").mkdir(exist_ok=True)
        agent = ["ssh-agent", "-D", "-a", "agent"]
        self.processes.append(
            subprocess.Popen(agent, cwd=self.directory, stdout=subprocess.DEVNULL)
        )
        wait_for(self.agent.exists)
        threading.Thread(target=self.accept).start()
        return self

    def accept(self):
        """One `sshd -i` for each connection, so that the port is never up for grabs."""
        settings = [f"AuthorizedKeysFile={self.directory}/user.pub", "StrictModes=no"]
        settings += ["AuthenticationMethods=publickey", "LogLevel=QUIET"]
        sshd = ["/usr/sbin/sshd", "-i", "-e", "-f", "/dev/null", "-h", self.directory / "host"]
        sshd += [f"-o{setting}" for setting in settings]
        with contextlib.suppress(OSError):
            while True:
                with self.listener.accept()[0] as peer:
                    self.processes.append(subprocess.Popen(sshd, stdin=peer, stdout=peer))

    def add_key(self):
        quietly("ssh-add", self.directory / "user", env=os.environ | {"SSH_AUTH_SOCK": self.agent})

    def known_host(self, key="host"):
        return f"[127.0.0.1]:{self.port} {(self.directory / f'{key}.pub').read_text()}"

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        for process in self.processes:
            process.kill()
            process.wait()
