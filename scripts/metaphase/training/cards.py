"""Calibrating trained networks on the `val` fields, and writing their cards."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from metaphase.core.files import checksum
from metaphase.core.layout import SHIPPED_MODELS
from metaphase.core.schema import read_yaml
from metaphase.core.settings import load_settings
from metaphase.counting.cells import counted_cells
from metaphase.evaluation.calibration import calibrate, gather
from metaphase.evaluation.fields import Field
from metaphase.evaluation.outcomes import Outcome, framed, outcome_of
from metaphase.evaluation.reference import CREDITS
from metaphase.evaluation.scores import atypical_rates, score_rows
from metaphase.models.cards import AtypicalCard, ClassifierCard, DetectorCard, NetworkCard
from metaphase.models.loading import Detector, classifier_of, load_classifier, load_detector
from metaphase.models.network import Network
from metaphase.training import networks
from metaphase.training.recipe import DESIGNS, ENSEMBLE, Start

_SCORES = "area_mm2", "n_labelled", "detected_per_mm2", "precision", "recall", "f1", "atypical_balanced_accuracy"


def _network(out: Path, name: str, **outputs: int | None) -> NetworkCard:
    file = {"file": f"{name}.int8.onnx", "sha256": checksum(out / f"{name}.int8.onnx")}
    return NetworkCard.model_validate(file | {"mean": (networks.INPUT_MEAN,) * 3, "std": (1, 1, 1)} | outputs)


def _credits(trained: list[Field], start: Start) -> list[str]:
    domains = sorted({field.domain for field in trained})
    credits = [
        f"{CREDITS.get(domain, domain)} ({sum(field.domain == domain for field in trained)} images)"
        for domain in domains
    ]
    return credits + (read_yaml(SHIPPED_MODELS / "detector.yaml")["training_data"] if start == "shipped" else [])


def _balance_subtypes(outcomes: list[Outcome], threshold: float) -> tuple[AtypicalCard, list[Outcome]]:
    """The cut at which both subtypes are called equally well, and the outcomes with it."""
    choices = []
    for cut in np.arange(0.05, 0.96, 0.05).round(2).tolist():
        called = [replace(outcome, counted=counted_cells(outcome.scores, threshold, cut)) for outcome in outcomes]
        sensitivity, specificity = atypical_rates(called) or (0, 0)
        card = AtypicalCard(threshold=cut, sensitivity=round(sensitivity, 3), specificity=round(specificity, 3))
        choices.append((abs(sensitivity - specificity), card, called))
    return min(choices, key=lambda choice: choice[0])[1:]


def write_cards(fields: list[Field], out: Path, *, start: Start, prevalence: float, threads: int) -> None:
    trained, val = ([field for field in fields if field.split == split] for split in ("train", "val"))
    subtypes = set(np.concatenate([field.atypical for field in trained]).tolist()) >= {0, 1}
    nuclei = any(field.nuclei_mask for field in trained)
    crop = {"size_px": networks.CROP_PX, "atypical": 1 if subtypes else None}
    shared = {
        "format": 1,
        "mpp": networks.MPP,
        "threshold": 0.5,
        "licence": "Apache-2.0; the credits below must go with the weights"
        if {f.domain for f in trained} <= CREDITS.keys()
        else "",
        "training_data": _credits(trained, start),
        "notes": [
            "Research software, not a diagnostic device.",
            f"Thresholds give an unbiased count on the val split at {prevalence:g} mitoses per mm², "
            "and probabilities hold at that prevalence.",
            "The scores below are from that same split, so they are optimistic.",
            "Not measured: agreement with pathologists on whole slides, and accuracy on frozen sections.",
        ],
    }
    detector = DetectorCard.model_validate(shared | {
        "name": "Metaphase candidate detector", "kind": "heatmap", "stride_px": networks.STRIDE_PX,
        "context_px": networks.CONTEXT_PX, "network": _network(out, "detector", nuclei=1 if nuclei else None),
    })  # fmt: skip
    origins = [
        f"First weights of {name}: {DESIGNS[name].imagenet} (ImageNet): Apache-2.0"
        for name in ENSEMBLE
        if DESIGNS[name].imagenet and start != "scratch"
    ]
    classifier = ClassifierCard.model_validate(shared | {
        "name": "Metaphase mitosis classifier", "kind": "classifier", "training_data": detector.training_data + origins,
        "screen": _network(out, "screen", **crop), "student": _network(out, "student", **crop),
        "ensemble": [_network(out, name, **crop) for name in ENSEMBLE],
    })  # fmt: skip
    evidence = gather(
        val, Detector(detector, Network(detector.network, out, threads)), classifier_of(classifier, out, threads)
    )
    for_detector, for_classifier = calibrate(evidence, prevalence)
    cards = {
        "detector": detector.model_copy(update=for_detector),
        "classifier": classifier.model_copy(update=for_classifier),
    }
    for name, card in cards.items():
        card.write(out / f"{name}.yaml")
    load_detector.cache_clear()
    load_classifier.cache_clear()
    settings = load_settings(("train", {f"{name}.model": out / f"{name}.yaml" for name in cards}))
    outcomes = [outcome_of(*framed(field), settings, threads) for field in val]
    if subtypes and atypical_rates(outcomes):
        atypical, outcomes = _balance_subtypes(outcomes, cards["classifier"].threshold)
        cards["classifier"] = cards["classifier"].model_copy(update={"atypical": atypical})
    rows = score_rows(outcomes)
    for name, card in cards.items():
        scores = {
            row["domain"]: {key: row[key] for key in _SCORES if key in row} for row in rows if row["stage"] == name
        }
        card.model_copy(update={"scores": scores}).write(out / f"{name}.yaml")
