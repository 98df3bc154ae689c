"""Timing a command with all its children."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Figures:
    part: str
    cpu_s: float | None = None
    wall_s: float | None = None
    memory_mb: float | None = None
    """Of the largest process."""
    disk_mb: float | None = None
    work_s: float | None = None
    """CPU seconds without start-up, where the command can tell."""
    note: str = ""


class Failed(Exception):
    """A command of a case ended with an error."""


def apart(function, *arguments):
    """Call in another process: a command's peak memory starts at that of the process which starts it."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def _megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def measure(part: str, *arguments: object, cwd: Path, python: Path | str = sys.executable, env=None) -> Figures:
    """Run Python with these arguments. Disk is by how much `cwd` grew."""
    before = _megabytes(cwd)
    with tempfile.TemporaryFile() as said:
        start = time.monotonic()
        process = subprocess.Popen([python, *map(str, arguments)], cwd=cwd, env=env, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - start, status
        if status:
            said.seek(0)
            raise Failed(said.read().decode(errors="replace").strip())
    grown = max(0.0, _megabytes(cwd) - before)
    return Figures(part, usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, grown)


def metaphase(part: str, *arguments: object, cwd: Path) -> Figures:
    return measure(part, "-m", "metaphase", *arguments, cwd=cwd)
