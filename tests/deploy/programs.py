"""Real Valkey and nginx processes."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.harness import Served, eventually, free_port, is_listening
from tests.support.needs import ROOT, program

PASSWORD = "open/sesame#1"


@dataclass
class Valkey:
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"redis://:open%2Fsesame%231@127.0.0.1:{self.port}/0"


@contextmanager
def listening(command, port, log_file):
    with log_file.open("ab") as log, subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, log_file.read_text()
            yield process
        finally:
            process.kill()


@contextmanager
def valkey(folder, *options, port=None):
    port = port or free_port()
    command = [program("valkey-server"), "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
    with listening([*command, "--requirepass", PASSWORD, *options], port, Path(folder, "valkey.log")) as process:
        yield Valkey(process, port)


def nginx_command(folder, replicas, port):
    """For the shipped config, of which only the port is changed."""
    shipped = (ROOT / "deploy/nginx/nginx.conf").read_text()
    (folder / "nginx.conf").write_text(shipped.replace("listen 8080", f"listen 127.0.0.1:{port}"))
    (folder / "replicas.conf").write_text(replicas)
    as_this_user = "master_process off;" + ("user root;" if os.geteuid() == 0 else "")
    return [program("nginx"), "-p", folder, "-e", "stderr", "-c", folder / "nginx.conf", "-g", as_this_user]


@contextmanager
def nginx(folder, replica_ports):
    port, replicas = free_port(), "".join(f"server 127.0.0.1:{each} max_fails=0;" for each in replica_ports)
    with listening(nginx_command(folder, replicas, port), port, folder / "nginx.log") as process:
        yield Served(process, f"http://127.0.0.1:{port}", folder / "nginx.log")
