"""The cases of the commands that need no workflow."""

from pathlib import Path

from inputs import Inputs, Kind
from measure import metaphase

from metaphase.core import layout


def show_help(inputs: Inputs, work: Path):
    yield min((metaphase("metaphase", "--help", cwd=work) for _ in range(5)), key=lambda figures: figures.wall_s)


def on_slide(command: str, kind: Kind, inputs: Inputs, work: Path):
    yield metaphase("metaphase", command, inputs.slide(kind), "-o", "result", "--cores", 1, cwd=work)


def on_images(command: str, mpp: float, inputs: Inputs, work: Path):
    images = inputs.images(20, work)
    figures = metaphase("metaphase", command, *images, "--mpp", mpp, "-o", "result", "--cores", 1, cwd=work)
    figures.note = f"images {len(images)}, at {mpp} µm/px"
    yield figures


def synth(inputs: Inputs, work: Path):
    sketches = sorted((layout.RESOURCES / "sketches").glob("*.png"))[: inputs.scaled(20)]
    figures = metaphase("metaphase", "synth", *sketches, "-o", "result", "--cores", 1, cwd=work)
    figures.note = f"sketches {len(sketches)}"
    yield figures
