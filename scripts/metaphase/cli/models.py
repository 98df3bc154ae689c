"""The evaluate and train commands."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from metaphase.cli import console
from metaphase.cli.extra import begin_training
from metaphase.cohort.naming import new_id
from metaphase.cohort.workflow import check_own_models
from metaphase.core import layout
from metaphase.core.errors import UsageError
from metaphase.core.files import write_if_changed
from metaphase.core.settings import Settings
from metaphase.core.sheets import format_csv
from metaphase.evaluation import scores
from metaphase.evaluation.labels import read_labels, with_splits
from metaphase.evaluation.outcomes import framed, outcome_of
from metaphase.evaluation.pictures import write_plot, write_sheet
from metaphase.evaluation.validation import read_index


def _show(rows: list[dict[str, Any]]) -> None:
    table = Table(
        "domain", "stage", "labelled", "per mm²", "precision", "recall", "bias", "F1 (95%)", box=None, pad_edge=False
    )
    for row in rows:
        interval = f" ({row['f1_low']:.2f}-{row['f1_high']:.2f})" if "f1_low" in row else ""
        cells = [
            str(row.get(name, ""))
            for name in ("domain", "stage", "n_labelled", "detected_per_mm2", "precision", "recall", "count_bias", "f1")
        ]
        table.add_row(*map(Text, [*cells[:-1], cells[-1] + interval]))
    Console(width=max(120, console.out.width)).print(table)


def evaluate_models(
    labels: Path, images: Path | None, mpp: float | None, split: str | None, out: Path, settings: Settings, threads: int
) -> None:
    check_own_models(settings)
    fields = read_labels(labels, images, mpp)
    splits = sorted({field.split for field in fields})
    if split not in splits and (split or len(splits) > 1):
        raise UsageError(f"{labels} has the splits {splits}. Choose one of them with --split.")
    if (out / "scores.csv").resolve() == labels.resolve():
        raise UsageError(f"{labels} would be overwritten. Give another -o.")
    if (labels / layout.PLAN).exists():
        raise UsageError(
            f"{labels} is a run. Its reviews cannot show what was missed: "
            "export fields to mark with 'metaphase fields'."
        )
    if labels.is_dir() and (unmarked := read_index(images or labels).keys() - {field.path.name for field in fields}):
        console.errors.print(
            f"Left out: {console.plural(len(unmarked), 'field')} without a GeoJSON file, such as {min(unmarked)}."
        )
    with console.progress_bar() as bar:
        chosen = bar.track([field for field in fields if split in (None, field.split)], description="Images")
        outcomes = [outcome_of(*framed(field), settings, threads) for field in chosen]
    rows = scores.score_rows(outcomes)
    write_if_changed(out / "scores.csv", format_csv(scores.COLUMNS, rows))
    write_plot(out / "precision_recall.png", outcomes)
    taken: set[str] = set()
    for domain in sorted({outcome.field.domain for outcome in outcomes}):
        name, group = new_id(domain, taken), [outcome for outcome in outcomes if outcome.field.domain == domain]
        write_sheet(
            out / f"{name}.unlabelled.jpg", [picture for outcome in group for picture in outcome.false_pictures]
        )
        write_sheet(out / f"{name}.missed.jpg", [picture for outcome in group for picture in outcome.missed_pictures])
    _show(rows)
    console.out.print(f"Scores, the plot and sheets of the errors are in {out}")


def train_models(
    labels: list[Path],
    images: Path | None,
    mpp: float | None,
    out: Path,
    start: Any,
    effort: float,
    prevalence: float,
    seed: int,
    device: str,
    threads: int,
) -> None:
    begin_training()
    fields = with_splits([field for source in labels for field in read_labels(source, images, mpp)])
    from metaphase.training.cards import write_cards
    from metaphase.training.recipe import train_networks

    trained = [field for field in fields if field.split == "train"]
    train_networks(trained, out, start=start, effort=effort, seed=seed, device=device, threads=threads)
    console.out.print("Setting the thresholds on the val split.")
    write_cards(fields, out, start=start, prevalence=prevalence, threads=threads)
    console.out.print(
        f"Use the models with: --set detector.model={out / 'detector.yaml'} --set "
        f"classifier.model={out / 'classifier.yaml'}"
    )
