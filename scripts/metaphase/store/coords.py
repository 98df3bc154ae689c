"""The attributes by which CLAM and TRIDENT read coordinates. Each means something else by `patch_size`."""

from dataclasses import dataclass
from typing import Any

from metaphase.slides.scale import magnification


@dataclass(frozen=True)
class Grid:
    name: str
    width: int
    height: int
    slide_mpp: float
    size_px: int
    downsample: float

    @property
    def _size_level0(self) -> int:
        return round(self.size_px * self.downsample)

    def for_clam(self) -> dict[str, Any]:
        size = self.width, self.height
        level = {"patch_level": 0, "downsample": (1.0, 1.0), "level_dim": size, "downsampled_level_dim": size}
        return {"name": self.name, "patch_size": self._size_level0, "save_path": "patches"} | level

    def for_trident(self) -> dict[str, Any]:
        """TRIDENT scales by the ratio of the magnifications, so the target is a fraction where it has to be."""
        level0 = max(1, round(magnification(self.slide_mpp)))
        target = level0 * self.size_px / self._size_level0
        return {
            "name": self.name,
            "savetodir": "patches",
            "patch_size": self.size_px,
            "patch_size_level0": self._size_level0,
            "level0_magnification": level0,
            "target_magnification": int(target) if target.is_integer() else target,
            "overlap": 0,
            "level0_width": self.width,
            "level0_height": self.height,
        }

    def for_both(self) -> dict[str, Any]:
        """Stated at level 0, where both read the right area."""
        trident = self.for_trident()
        return trident | self.for_clam() | {"target_magnification": trident["level0_magnification"]}
