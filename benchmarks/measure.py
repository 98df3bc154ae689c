"""Timing a command with all its children."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def apart(function, *arguments):
    """Call in another process: a command's peak memory starts at that of the process which starts it."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure(module: str, *arguments: object) -> tuple[float, float, float]:
    """CPU seconds, wall seconds, and the megabytes of the largest process, for `python -m module`."""
    start = time.monotonic()
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{module} failed with status {status}")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024
