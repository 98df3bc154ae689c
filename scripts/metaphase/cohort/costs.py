"""What a slide is expected to cost, from the size of its files alone (docs/speed.md has the measurements)."""

import math

CPU_SECONDS_PER_JOB = 0.4
CPU_SECONDS_PER_GB = {
    "thumbnail": 1,
    "tissue": 1,
    "tiles": 60,
    "synthetic": 0,
    "candidates": 30,
    "classify": 15,
    "metrics": 1,
    "pictures": 5,
}
TILE_GB_PER_GB = {"jpeg": 0.6, "lossless": 5, "coords": 0}
OTHER_GB_PER_SLIDE = 0.003
SLOW_NODE = 15
"""Time is asked for with this margin: JPEG 2000, other formats and old processors each cost several times more."""
BASE_MEMORY_MB = 1500


def cpu_seconds(stage: str, size_bytes: int) -> float:
    return CPU_SECONDS_PER_JOB + CPU_SECONDS_PER_GB[stage] * size_bytes / 1e9


def runtime_minutes(stage: str, size_bytes: int, attempt: int) -> int:
    return math.ceil(3 + SLOW_NODE * cpu_seconds(stage, size_bytes) / 60) * 2 ** (attempt - 1)


def memory_mb(size_bytes: int, attempt: int) -> int:
    return (BASE_MEMORY_MB + min(1500, round(250 * size_bytes / 1e9))) * 2 ** (attempt - 1)
