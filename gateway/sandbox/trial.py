"""Starts the launcher, and finds out by trying which way of confining this machine allows."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from gateway.sandbox.launcher import landlock
from gateway.sandbox.launcher.plan import LANDLOCK, MOUNTS, NAMESPACES, Plan, encode
from gateway.sandbox.launcher.privileges import ARCHITECTURES
from gateway.sandbox.values import Support

ENTRY = "import sys; sys.path.append(sys.argv[1]); from launcher.main import main; main(int(sys.argv[2]))"


def launcher_command(channel: socket.socket) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", ENTRY, str(Path(__file__).parent), str(channel.fileno())]


def launcher_environment() -> dict[str, str]:
    """Return what Python needs in order to start. The server's own variables apply only once it is confined."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


def find_support() -> Support:
    if _try(NAMESPACES) is None:
        return Support(NAMESPACES)
    obstacle = _try(MOUNTS)
    if obstacle is None:
        return Support(MOUNTS)
    obstacle = f"this system allows no namespaces ({obstacle})"
    if landlock.version() < landlock.WITH_MOVES or _try(LANDLOCK) is not None:
        return Support(None, has_sandbox=False, obstacle=f"{obstacle}, and has no usable Landlock")
    has_sandbox = landlock.version() >= landlock.WITH_TRUNCATE and os.uname().machine in ARCHITECTURES
    return Support(LANDLOCK, has_sandbox, obstacle)


def _try(method: str) -> str | None:
    """Run the launcher without a command. Return why it failed, if it did."""
    plan = Plan(
        method=method,
        command=[],
        env={},
        cwd="/",
        hidden=[__file__],
        pinned=[],
        allowed=["/"],
        writable=None,
        overlaid=[],
        has_network=True,
    )
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(encode(vars(plan)))
        trial = subprocess.run(
            launcher_command(theirs),
            env=launcher_environment(),
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    if trial.returncode == 0:
        return None
    if lines := trial.stderr.decode(errors="replace").splitlines():
        return lines[-1].removeprefix("cannot confine it: ")
    return f"the attempt ended with status {trial.returncode}"
