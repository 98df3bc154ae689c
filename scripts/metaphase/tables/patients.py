"""One row for each patient."""

from collections import defaultdict
from typing import Any

from metaphase.cohort.clinical import patient_key, read_clinical
from metaphase.core.sheets import renamed_if_taken
from metaphase.counting.cells import MIN_CELLS
from metaphase.tables.rates import CORRECTED_COLUMNS, corrected, density
from metaphase.tables.slides import Row, comparable
from metaphase.workflow.plan import Plan

_RICH = "mitoses_per_nuclei_rich_mm2"
_OF_SLIDES = "site", "magnification"
_BY_AREA = "glass_level", "haematoxylin_od", "eosin_od"
COLUMNS = (
    "patient", "n_slides", "n_slides_used", "slide_basis", "count_basis", "models", "slides_used",
    "counted_mm2", "n_mitoses", "mitoses_per_mm2", "mitoses_per_mm2_low", "mitoses_per_mm2_high",
    "hotspot_count", "hotspot_mm2", "n_mitoses_reviewed", "hotspot_basis", "hotspot_adjusted", "clustering",
    "nuclei_rich_mm2", "n_mitoses_nuclei_rich", _RICH, f"{_RICH}_low", f"{_RICH}_high", "n_atypical", "atypical_share",
    *CORRECTED_COLUMNS, *_OF_SLIDES, *_BY_AREA, "flags",
)  # fmt: skip
PRIMARY_TUMOUR = "01", "03", "09"


def by_sample_type(rows: list[Row], usable: list[Row], primary_only: bool) -> tuple[str, list[Row]]:
    """Of a patient's usable slides, those of the primary tumour, and of those the diagnostic ones if there are any."""
    if not primary_only or not any(row.get("sample_type") for row in rows):
        return "all slides" if usable else "no counted slide", usable
    primary = [row for row in usable if row.get("sample_type") in PRIMARY_TUMOUR]
    if diagnostic := [row for row in primary if row["slide_kind"] == "diagnostic"]:
        return "primary tumour, diagnostic", diagnostic
    return "primary tumour, not diagnostic" if primary else "no counted slide of the primary tumour", primary


def _counted(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["status"] == "ok" and row.get("n_mitoses") is not None]


def _without_copies(plan: Plan, rows: list[Row]) -> list[Row]:
    first: dict[str, Row] = {}
    for row in rows:
        first.setdefault(plan.entries[row["slide_id"]].identity, row)
    return list(first.values())


def _used(plan: Plan, rows: list[Row]) -> tuple[str, list[Row]]:
    """Tumour is never pooled with whole tissue, and copies of a slide count once."""
    basis, chosen = by_sample_type(rows, _counted(rows), plan.settings.patients.primary_tumour_only)
    chosen = comparable([row for row in chosen if row["count_basis"] != "tissue"] or chosen)
    return basis, _without_copies(plan, chosen)


def by_patient(rows: list[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        if row.get("patient"):
            grouped[patient_key(row["patient"])].append(row)
    return dict(sorted(grouped.items()))


def _cases(plan: Plan, rows: list[Row]) -> list[list[Row]]:
    alone = _without_copies(plan, _counted([row for row in rows if not row.get("patient")]))
    return [used for own in by_patient(rows).values() if (used := _used(plan, own)[1])] + [[row] for row in alone]


def slides_in_analysis(plan: Plan, rows: list[Row]) -> list[Row]:
    """Those that patients.csv uses, and the counted ones that have no patient."""
    return [row for used in _cases(plan, rows) for row in used]


def shared_value(rows: list[Row], name: str) -> Any:
    """The slides' value, or their values joined by ';'. Without a barcode, the site is the sample sheet's."""
    sheet = f"sheet_{name}" if name == "site" else name
    found = (row.get(name) or next((v for key, v in row.items() if key.lower() == sheet), None) for row in rows)
    values = sorted(set(filter(None, found)))
    return values[0] if len(values) == 1 else ";".join(v if isinstance(v, str) else f"{v:g}" for v in values)


def _total(rows: list[Row], name: str) -> Any:
    """None unless every slide has it."""
    return round(sum(row[name] for row in rows), 5) if all(name in row for row in rows) else None


def _mean(rows: list[Row], name: str, weight: str) -> float | None:
    known = [row for row in rows if row.get(name) is not None]
    return (
        round(sum(row[name] * row[weight] for row in known) / sum(row[weight] for row in known), 3) if known else None
    )


def _hotspots(used: list[Row]) -> Row:
    """A sample that is smaller than the window gives the hotspot only if no slide has a full one."""
    full = [row for row in used if "hotspot_x" in row]
    if not (rows := full or [row for row in used if "hotspot_count" in row]):
        return {}
    best = max(rows, key=lambda row: (row["hotspot_count"], row["hotspot_mm2"]))
    adjusted = _mean(full, "hotspot_adjusted", "counted_mm2")  # The highest would grow with the number of slides.
    pooled = {name: best[name] for name in ("hotspot_count", "hotspot_mm2")} | {"hotspot_adjusted": adjusted}
    if all("hotspot_corrected" in row for row in rows):
        pooled["hotspot_corrected"] = max(row["hotspot_corrected"] for row in rows)
    return pooled | {"hotspot_basis": "window" if full else "small sample"}


def pooled_figures(used: list[Row]) -> Row:
    """Of slides that are counted alike. Counts and areas are summed, and the rest is weighted by them."""
    sums = "counted_mm2", "n_mitoses", "nuclei_rich_mm2", "n_mitoses_nuclei_rich", "n_atypical"
    pooled: Row = {name: _total(used, name) for name in sums}
    pooled["slides_used"] = ";".join(row["slide_id"] for row in used)
    pooled |= {name: shared_value(used, name) for name in ("count_basis", "models", *_OF_SLIDES)}
    pooled |= {name: _mean(used, name, "counted_mm2") for name in _BY_AREA}
    pooled["clustering"] = _mean(used, "clustering", "n_mitoses")
    pooled["atypical_share"] = _mean(used, "atypical_share", "n_mitoses") if pooled["n_mitoses"] >= MIN_CELLS else None
    pooled |= density("mitoses_per_mm2", pooled["n_mitoses"], pooled["counted_mm2"])
    pooled |= density(_RICH, pooled["n_mitoses_nuclei_rich"], pooled["nuclei_rich_mm2"])
    if (count := _total(used, "n_mitoses_corrected")) is not None:  # The slides' errors are not independent.
        pooled |= corrected(count, _total(used, "n_mitoses_corrected_error"), None, pooled["counted_mm2"])
    if any("n_mitoses_reviewed" in row for row in used):
        pooled["n_mitoses_reviewed"] = sum(row.get("n_mitoses_reviewed", row["n_mitoses"]) for row in used)
    pooled |= _hotspots(used)
    flags = {flag for row in used for flag in row["flags"].split(";") if flag}
    flags -= {"small_sample", "no_hotspot"} if pooled.get("hotspot_basis") == "window" else set()
    return pooled | {"flags": ";".join(sorted(flags))}


def pooled_cases(plan: Plan, rows: list[Row]) -> list[Row]:
    """The figures of each patient with a count, and of each counted slide that has no patient."""
    return [{"patient": used[0].get("patient", "")} | pooled_figures(used) for used in _cases(plan, rows)]


def patient_rows(plan: Plan, rows: list[Row]) -> list[Row]:
    clinical, table = read_clinical(plan.settings.clinical) if plan.settings.clinical else {}, []
    for key, own in by_patient(rows).items():
        basis, used = _used(plan, own)
        row = {"patient": own[0]["patient"], "n_slides": len(own), "n_slides_used": len(used), "slide_basis": basis}
        row |= pooled_figures(used) if used else {"site": shared_value(own, "site")}
        table.append(row | renamed_if_taken(COLUMNS, clinical.get(key, {}), "clinical_"))
    return table
