"""From labelled fields and whole slides to a folder of networks."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from metaphase.imaging.types import Array
from metaphase.labels.fields import Field
from metaphase.training import backbones, networks
from metaphase.training.export import export, load_weights
from metaphase.training.loop import Schedule, Task, fit
from metaphase.training.mitosis.classifier import Candidates, ClassifierTask
from metaphase.training.mitosis.detector import DetectorTask
from metaphase.training.mitosis.feeding import Supply
from metaphase.training.mitosis.images import Image, load_images
from metaphase.training.mitosis.lessons import Lessons, LessonTask
from metaphase.training.mitosis.quantise import quantise
from metaphase.training.mitosis.searching import MinedSlide
from metaphase.training.mitosis.slide_cells import SlideCells, slide_cells

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Design:
    build: Callable[[], nn.Module]
    steps: int
    learning_rate: float
    imagenet: str = ""
    size_px: int = networks.CROP_PX
    views: int = 2
    """In the ensemble: how many flips and turns it votes on, which is also its weight."""


DESIGNS = {
    "detector": Design(networks.detector, 40_000, 5e-3),
    "resnet": Design(backbones.resnet, 15_000, 1.2e-3, "timm/resnet18.a1_in1k"),
    "convnext": Design(backbones.convnext, 12_000, 6e-4, "timm/convnext_atto.d2_in1k", networks.VIEW_PX, 5),
    "wide": Design(networks.wide, 20_000, 3e-3, views=1),
    "student": Design(networks.student, 25_000, 4e-3),
}
ENSEMBLE = "wide", "resnet", "convnext"
PRETRAINED = "resnet", "convnext"
"""They need far fewer labels than the small networks, which therefore learn from them."""
TEACHERS = {
    "dino": Design(backbones.dino, 2_500, 1e-4, "facebook/dinov2-small", networks.VIEW_PX),
    "large_convnext": Design(
        partial(backbones.convnext, 96, (3, 3, 9), 112), 2_500, 3e-4, "timm/convnext_tiny.fb_in22k", networks.VIEW_PX
    ),
}
"""Too slow to count with. The ensemble can learn from them in place of the labels."""
HEAD_PACE = 10
"""How much faster than the rest a teacher's new last layer learns."""
LESSON_VIEWS = 300_000
CALIBRATION_BATCHES = 10
FINE_TUNING_RATE = 0.4


@dataclass
class Training:
    fields: list[Field]
    slides: list[MinedSlide]
    out: Path
    start: Path | str
    """A folder of models, or else `imagenet` or `scratch`."""
    effort: float
    seed: int
    device: str
    scratch: Path
    supply: Supply
    with_teachers: bool

    @cached_property
    def images(self) -> list[Image]:
        return load_images(self.fields, self.scratch)

    @cached_property
    def slide_cells(self) -> SlideCells:
        return slide_cells(self.slides)

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.trained("detector"), self.images, self.slide_cells)

    @cached_property
    def lessons(self) -> Lessons:
        count = max(256, round(LESSON_VIEWS * self.supply.factor * min(self.effort, 2)))
        return Lessons(self.candidates, count, self.scratch / "lessons", self.seed, self.supply)

    @cached_property
    def taught(self) -> Array:
        """What the teachers say of the lessons."""
        teachers = {self.teacher(name): 1 for name in TEACHERS}
        return self.lessons.targets(teachers)

    @cached_property
    def voted(self) -> Array:
        """What the pretrained members of the ensemble say of the lessons."""
        return self.lessons.targets({self.trained(name): DESIGNS[name].views for name in PRETRAINED})

    def trained(self, name: str) -> nn.Module:
        network = DESIGNS[name].build()
        load_weights(network, self.out / f"{name}.onnx")
        shown = network if name == "detector" else networks.Cropped(network, DESIGNS[name].size_px)
        return shown.to(self.device, memory_format=torch.channels_last).eval()

    def _task(self, name: str) -> Task:
        if name == "detector":
            return DetectorTask(self.images, self.slide_cells, self.supply)
        if name in ENSEMBLE and self.with_teachers:
            return LessonTask(self.lessons, self.taught, self.supply)
        if name not in PRETRAINED:
            return LessonTask(self.lessons, self.voted, self.supply)
        return ClassifierTask(self.candidates, self.supply)

    def _schedule(self, name: str) -> Schedule:
        designs = DESIGNS | TEACHERS
        steps, seed = max(8, round(designs[name].steps * self.effort)), 100 * self.seed + list(designs).index(name)
        torch.manual_seed(seed)
        return Schedule(steps, designs[name].learning_rate, seed, self.device)

    def _fit(self, name: str, network: nn.Module, schedule: Schedule) -> nn.Module:
        task = self._task(name)
        log.info("Training the %s network", name)
        try:
            return fit(network, task, schedule, self.out / "checkpoints" / f"{name}.pt")
        finally:
            if isinstance(task, DetectorTask | ClassifierTask):
                task.feed.close()

    def teacher(self, name: str) -> nn.Module:
        """It is kept as its checkpoint alone."""
        schedule, network = replace(self._schedule(name), paces=(1, HEAD_PACE)), TEACHERS[name].build()
        backbones.load_imagenet(network, TEACHERS[name].imagenet)
        return self._fit(name, network, schedule)

    def train(self, name: str) -> None:
        design, schedule = DESIGNS[name], self._schedule(name)
        network = design.build()
        if isinstance(self.start, Path):
            load_weights(network, self.start / f"{name}.onnx")
            schedule = replace(schedule, learning_rate=schedule.learning_rate * FINE_TUNING_RATE)
        elif self.start == "imagenet" and design.imagenet:
            backbones.load_imagenet(network, design.imagenet)
        if self.start != "scratch" and self.device == "cpu":
            backbones.freeze_filters(network)
        if name == "detector":
            network = self._fit(name, network, schedule)
        else:
            network = self._fit(name, networks.Cropped(network, design.size_px), schedule).get_submodule("network")
        export(network, self.out / f"{name}.onnx", any_size=name == "detector", size_px=design.size_px)

    def quantise(self, name: str) -> None:
        rng, size = np.random.default_rng(self.seed), DESIGNS[name].size_px
        task = ClassifierTask(self.candidates, Supply())
        views = np.concatenate([task.batch(rng).views for _ in range(CALIBRATION_BATCHES)])
        middle = slice((networks.VIEW_PX - size) // 2, (networks.VIEW_PX + size) // 2)
        quantise(self.out / f"{name}.onnx", self.out / f"{name}.int8.onnx", views[:, middle, middle])


def train_networks(
    fields: list[Field],
    slides: list[MinedSlide],
    out: Path,
    *,
    start: Path | str,
    effort: float,
    seed: int,
    device: str,
    threads: int,
    with_teachers: bool,
) -> None:
    """Write each network in float32, for further training, and in 8 bits. Called again, it resumes."""
    with tempfile.TemporaryDirectory() as scratch:
        supply = Supply.for_device(device, threads)
        training = Training(fields, slides, out, start, effort, seed, device, Path(scratch), supply, with_teachers)
        for name in DESIGNS:
            if not (out / f"{name}.onnx").exists():
                training.train(name)
        for name in DESIGNS:
            if not (out / f"{name}.int8.onnx").exists():
                training.quantise(name)
