"""From labelled fields to a folder of models with their cards."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import nn

from metaphase.core.errors import UsageError
from metaphase.core.files import digest
from metaphase.core.layout import SHIPPED_MODELS
from metaphase.evaluation.fields import Field
from metaphase.training import backbones, networks
from metaphase.training.classifier import Candidates, ClassifierTask, Lessons, StudentTask
from metaphase.training.detector import DetectorTask
from metaphase.training.export import export, load_weights
from metaphase.training.images import Image, load_images
from metaphase.training.loop import Schedule, Task, fit
from metaphase.training.quantise import quantise
from metaphase.training.start import claim, prepare

log = logging.getLogger(__name__)
Start = Literal["shipped", "imagenet", "scratch"]


@dataclass(frozen=True)
class Design:
    build: Callable[[], nn.Module]
    steps: int
    learning_rate: float
    imagenet: str | None = None


DESIGNS = {
    "detector": Design(networks.detector, 18_000, 5e-3),
    "wide": Design(networks.wide, 9_000, 3e-3),
    "resnet": Design(backbones.resnet, 7_800, 1.2e-3, "timm/resnet18.a1_in1k"),
    "densenet": Design(backbones.densenet, 1_500, 1.2e-3, "timm/densenet121.ra_in1k"),
    "student": Design(networks.student, 11_000, 4e-3),
    "screen": Design(networks.screen, 10_000, 5e-3),
}
ENSEMBLE = "wide", "resnet", "densenet"
STORED_BATCHES = 1100
CALIBRATION_BATCHES = 6
FINE_TUNING_RATE = 0.2


@dataclass
class Training:
    fields: list[Field]
    out: Path
    start: Start
    effort: float
    seed: int
    device: str
    scratch: Path

    @cached_property
    def images(self) -> list[Image]:
        return load_images(self.fields, self.scratch)

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self._trained("detector"), self.images)

    @cached_property
    def lessons(self) -> Lessons:
        teachers = [self._trained(member) for member in ENSEMBLE]
        return Lessons(self.candidates, teachers, max(2, round(STORED_BATCHES * min(self.effort, 2))), self.seed)

    def _trained(self, name: str) -> nn.Module:
        network = DESIGNS[name].build()
        load_weights(network, self.out / f"{name}.onnx")
        return network.to(self.device, memory_format=torch.channels_last).eval()

    def _task(self, name: str) -> Task:
        if name == "detector":
            return DetectorTask(self.images)
        if name in ENSEMBLE:
            return ClassifierTask(self.candidates)
        return StudentTask(self.candidates, self.lessons)

    def train(self, name: str) -> None:
        design, seed = DESIGNS[name], 100 * self.seed + list(DESIGNS).index(name)
        torch.manual_seed(seed)
        network, rate = design.build(), design.learning_rate
        if self.start == "shipped":
            load_weights(network, SHIPPED_MODELS / f"{name}.onnx")
            rate *= FINE_TUNING_RATE
        elif self.start == "imagenet" and design.imagenet:
            backbones.load_imagenet(network, design.imagenet)
        schedule = Schedule(max(8, round(design.steps * self.effort)), rate, seed, self.device)
        network = fit(network, self._task(name), schedule, self.out / "checkpoints" / f"{name}.pt")
        export(network, self.out / f"{name}.onnx", any_size=name == "detector")

    def quantise(self, name: str) -> None:
        rng, task = np.random.default_rng(self.seed), ClassifierTask(self.candidates)
        views = np.concatenate([task.batch(rng)[0] for _ in range(CALIBRATION_BATCHES)])
        quantise(self.out / f"{name}.onnx", self.out / f"{name}.int8.onnx", views)


def train_networks(
    fields: list[Field], out: Path, *, start: Start, effort: float, seed: int, device: str, threads: int
) -> None:
    """Write each network in float32, for further training, and in 8 bits. Called again, it resumes."""
    if not any(len(field.mitoses) for field in fields):
        raise UsageError("The training images have no labelled mitosis. Check the labels and their split.")
    device = prepare(device, threads)
    labels = [
        (field.path.name, field.mpp, field.mitoses.tolist(), field.lookalikes.tolist(), str(field.atypical.tolist()))
        for field in fields
    ]
    claim(out, digest([labels, start, effort, seed]))
    with tempfile.TemporaryDirectory() as scratch:
        training = Training(fields, out, start, effort, seed, device, Path(scratch))
        for name in DESIGNS:
            if not (out / f"{name}.onnx").exists():
                log.info("Training the %s network", name)
                training.train(name)
        for name in DESIGNS:
            if not (out / f"{name}.int8.onnx").exists():
                training.quantise(name)
