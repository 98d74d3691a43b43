"""Ending whole process trees.

A server's processes are known by their process group and by a mark in their environment. The mark
finds those that left the group, such as a browser or a daemon, and works on Windows too.

Run as a script, this outlives the gateway: it reads `+GROUP` and `-GROUP` lines until its input
closes, which also happens when the gateway is killed, and then ends whatever is left.
It imports nothing of the gateway's, to stay small.
"""

import os
import sys
import time

MARK = "TOOLSIFT_TREE"
GRACE_SECONDS = 2


def census() -> list[tuple[int, int, str]]:
    """The id, group and mark of every live process."""
    import psutil

    found = []
    for pid in psutil.pids():
        try:
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                group = pid if sys.platform == "win32" else os.getpgid(pid)
                environment = process.as_dict(["environ"])["environ"] or {}  # it may be private
                found.append((pid, group, environment.get(MARK, "")))
        except (psutil.Error, OSError):
            continue
    return found


def members(processes: list[tuple[int, int, str]], mark: str, groups: set[int]) -> list[int]:
    return [pid for pid, group, its_mark in processes if group in groups or its_mark.startswith(mark)]


def signal_all(pids: list[int], forcibly: bool) -> None:
    import psutil

    for pid in pids:
        try:
            process = psutil.Process(pid)
            process.kill() if forcibly else process.terminate()
        except psutil.Error:
            continue


def main(mark: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    if not groups:
        return
    signal_all(members(census(), mark, groups), forcibly=False)
    started = time.monotonic()
    while (left := members(census(), mark, groups)) and (waited := time.monotonic() - started) < 5 * GRACE_SECONDS:
        if waited > GRACE_SECONDS:
            signal_all(left, forcibly=True)
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1])
