"""The stages of a slide, each declared once. Rules, caching, costs, tables and provenance all follow this file.

A declaration is the class of what the stage returns. Its code is `run(job)` in `metaphase.stages.<name>`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

from metaphase.core import layout
from metaphase.core.errors import Status, UsageError
from metaphase.core.files import digest
from metaphase.core.schema import read_yaml
from metaphase.core.settings import ModelSettings, Settings

T = TypeVar("T")
Detail = Annotated[T, "detail"]
"""Marks a field that is kept for later stages. Every other field is a column of slides.csv, empty if it is None."""


@dataclass(kw_only=True)
class Result:
    """A stage that has nothing to state but why it stopped returns this class itself."""

    status: Status = "ok"
    reason: str = ""
    """Why the stages after this one have nothing to do. With status `ok`: why the slide is not counted."""
    flags: list[str] = field(default_factory=list)

    @classmethod
    def names(cls, details: bool) -> list[str]:
        """The names of its details, or else of its columns."""
        own = fields(cls)[len(fields(Result)) :]
        return [each.name for each in own if hasattr(each.type, "__metadata__") == details]


@dataclass(frozen=True)
class Stage:
    result: type[Result]
    version: int
    """Raise it when a change of code changes the stage's results: Snakemake cannot see imported code."""
    after: tuple[str, ...]
    """The stages whose results it needs."""
    files: tuple[str, ...]
    """Those that it may write in the slide's folder."""
    cpu_seconds_per_gb: float
    """For each GB of the slide's file, as measured in docs/speed.md."""
    settings: Callable[[Settings], dict[str, Any]] = lambda _: {}
    """All that can change its results, apart from its model."""
    model: Callable[[Settings], ModelSettings | None] | None = None
    reads_slide: bool = True
    """If not, it can run again after the slide is deleted."""
    user_files: tuple[str, ...] = ()
    """The kinds of users' files that it reads."""
    faster_after: tuple[str, ...] = ()
    """Stages that run first and save it work, but cannot change its results."""
    if_there: tuple[str, ...] = ()
    """Stages that run first and whose results it uses, but which a slide that is gone may lack."""

    @property
    def before(self) -> tuple[str, ...]:
        return self.after + self.faster_after + self.if_there

    def params(self, settings: Settings) -> dict[str, Any]:
        """Everything that its results depend on, apart from the slide and earlier stages."""
        params = {"version": self.version} | self.settings(settings)
        if self.model:
            params["model"] = (model := self.model(settings)) and _model_checksum(model.card)
        return params


def _model_checksum(card: Path) -> str:
    """A hash of a model. It covers the weights, whose checksums are in the card, and not the card's prose."""
    if card.suffix == ".onnx":
        raise UsageError(f"{card} is a model, not its card. Give the card's YAML file (docs/models.md).")
    prose = "name", "licence", "training_data", "notes", "scores"
    return digest({key: value for key, value in read_yaml(card).items() if key not in prose})


STAGES: dict[str, Stage] = {}
"""In the order of running."""
R = TypeVar("R", bound=Result)


@dataclass_transform(kw_only_default=True)
def stage(name: str, **declaration: Any) -> Callable[[type[R]], type[R]]:
    """Declare the stage that returns the decorated class. The keywords are the fields of `Stage`."""

    def declare(result: type[R]) -> type[R]:
        STAGES[name] = Stage(dataclass(result, kw_only=True), **declaration)
        return result

    return declare


@stage(
    "thumbnail", version=4, after=(), files=(layout.THUMBNAIL,), cpu_seconds_per_gb=1,
    settings=lambda s: s.thumbnail.model_dump(),
)  # fmt: skip
class Opened(Result):
    format: str
    width_px: int
    height_px: int
    origin: Detail[tuple[int, int]]
    """The corner of the scanned area, in level-0 pixels."""
    mpp: float | None = None
    mpp_source: str | None = None
    magnification: float | None = None
    exact_mpp: Detail[float | None] = None
    glass: Detail[tuple[float, float, float] | None] = None
    """The colour of bare glass: red, green and blue, 0 to 255."""
    unreadable_in_thumbnail: Detail[list[Any]] = field(default_factory=list)
    """Boxes of x, y, width and height, in level-0 pixels."""


@stage(
    "tissue", version=2, after=("thumbnail",), files=(layout.TISSUE, layout.SPOILED), cpu_seconds_per_gb=1,
    settings=lambda s: s.tissue.model_dump(exclude={"masks"}),
    model=lambda s: s.tissue if s.tissue.method == "model" else None,
    user_files=("mask",),
)  # fmt: skip
class Masked(Result):
    tissue_mm2: float
    mask_source: str


@stage(
    "tiles", version=2, after=("tissue",), files=(layout.TILES, layout.CLAM, layout.TRIDENT), cpu_seconds_per_gb=34,
    settings=lambda s: s.tiles.model_dump(exclude={"keep"}),
)  # fmt: skip
class Tiled(Result):
    n_tiles: int


@stage(
    "synthetic", version=1, after=("tiles",), files=(layout.SYNTHETIC,), cpu_seconds_per_gb=0,
    settings=lambda s: s.synthetic.model_dump(), model=lambda s: s.synthetic,
)  # fmt: skip
class Augmented(Result):
    n_synthetic: int


@stage(
    "describe", version=1, after=("tissue",), files=(layout.DESCRIPTIONS,), cpu_seconds_per_gb=10,
    model=lambda s: s.tumour,
)  # fmt: skip
class Described(Result):
    pass


@stage(
    "tumour", version=1, after=("describe",), files=(layout.TUMOUR,), cpu_seconds_per_gb=0.5,
    settings=lambda s: {"region_classes": s.region_classes.model_dump(mode="json")},
    reads_slide=False, user_files=("regions",),
)  # fmt: skip
class Outlined(Result):
    tumour_mm2: float | None = None


_FOR_CANDIDATES = {"require_he", "max_unreadable"}


@stage(
    "candidates", version=4, after=("tissue",), faster_after=("tiles",), cpu_seconds_per_gb=71,
    files=(layout.CANDIDATES, layout.COUNTABLE, layout.NUCLEI, layout.BLURRED),
    settings=lambda s: {"threshold": s.detector.threshold} | s.counting.model_dump(include=_FOR_CANDIDATES),
    model=lambda s: s.detector,
)  # fmt: skip
class Searched(Result):
    glass_level: float
    haematoxylin_od: float
    eosin_od: float
    staining: Detail[dict[str, Any]]
    """The fields of a `Staining`."""
    unreadable_mm2: float | None = None
    n_candidates: int | None = None
    unreadable: Detail[list[Any]] = field(default_factory=list)


@stage(
    "classify", version=3, after=("candidates",), files=(layout.SCORES, layout.EMBEDDINGS), cpu_seconds_per_gb=62,
    settings=lambda s: s.classifier.model_dump(exclude={"threshold"}), model=lambda s: s.classifier,
)  # fmt: skip
class Classified(Result):
    threshold: Detail[float]
    """The lowest probability of a counted cell, as the classifier's card gives it."""
    atypical: Detail[dict[str, Any]]
    """That part of the card, and whether the networks have `given` a subtype."""


@stage(
    "metrics", version=2, after=("classify",), files=(layout.MITOSES, layout.COUNTED, layout.QUPATH),
    settings=lambda s: (
        {"threshold": s.classifier.threshold} | s.counting.model_dump(exclude={*_FOR_CANDIDATES, "require_region"})
    ),
    if_there=("tumour",),
    cpu_seconds_per_gb=1, reads_slide=False, user_files=("regions", "review"),
)  # fmt: skip
class Counted(Result):
    counted_mm2: float | None = None
    count_basis: str | None = None
    spoiled_mm2: float | None = None
    blurred_mm2: float | None = None
    n_mitoses: int | None = None
    nuclei_rich_mm2: float | None = None
    n_mitoses_nuclei_rich: int | None = None
    n_atypical: int | None = None
    atypical_share: float | None = None
    hotspot_count: int | None = None
    hotspot_mm2: float | None = None
    hotspot_x: float | None = None
    hotspot_y: float | None = None
    hotspot_adjusted: float | None = None
    clustering: float | None = None
    nottingham_score_uncalibrated: int | None = None
    n_reviewed: int | None = None
    n_rejected: int | None = None
    n_mitoses_reviewed: int | None = None


@stage(
    "pictures",
    version=2,
    after=("metrics",),
    if_there=("tumour",),
    files=(layout.PICTURES,),
    cpu_seconds_per_gb=3,
    reads_slide=False,
)
class Pictured(Result):
    n_without_picture: Detail[int]


DUE = "due"
"""Stands for all the stages that a slide needs in a run."""
TARGETS = {
    "thumbnails": ("thumbnail",),
    "masks": ("tissue",),
    "tiles": ("tiles",),
    "synthetic": ("synthetic",),
    "tumour": ("tumour",),
    "candidates": ("candidates",),
    "mitoses": ("metrics",),
    "metrics": ("metrics",),
    "report": ("pictures",),
    "dataset": ("synthetic", "tumour"),
    "all": tuple(STAGES),
}


@cache
def with_ancestors(stages: tuple[str, ...]) -> list[str]:
    """These stages and all that they need, in the order of running."""
    needed = set(stages)
    for name in reversed(STAGES):
        if name in needed:
            needed.update(STAGES[name].after)
    return [name for name in STAGES if name in needed]


def stages_to_run(stages: tuple[str, ...]) -> list[str]:
    """These stages, all that they need, and those that save them work."""
    needed = with_ancestors(stages)
    return with_ancestors((*needed, *(other for name in needed for other in STAGES[name].before)))


def stage_params(settings: Settings) -> dict[str, dict[str, Any]]:
    return {name: declared.params(settings) for name, declared in STAGES.items()}
