"""One row for each patient."""

from collections import defaultdict

from metaphase.cohort.entry import Entry
from metaphase.cohort.rows import Row

COLUMNS = (
    "patient", "n_slides", "n_slides_used", "slide_basis", "slides_used",
    "counted_mm2", "n_mitoses", "mitoses_per_mm2", "hotspot_count", "hotspot_mm2",
)  # fmt: skip
PRIMARY_TUMOUR = "01", "03", "09"


def _choose(rows: list[Row]) -> tuple[str, list[Row]]:
    """Counted slides of the primary tumour, and of those the diagnostic ones, if there are any."""
    counted = [row for row in rows if row["status"] == "ok" and row.get("n_mitoses") is not None]
    if not any(row.get("sample_type") for row in rows):
        return "all slides", counted
    primary = [row for row in counted if row.get("sample_type") in PRIMARY_TUMOUR]
    if diagnostic := [row for row in primary if row["slide_kind"] == "diagnostic"]:
        return "primary tumour, diagnostic", diagnostic
    return "primary tumour, not diagnostic", primary


def _pool(patient: str, rows: list[Row], entries: dict[str, Entry]) -> Row:
    basis, chosen = _choose(rows)
    used = list({entries[row["slide_id"]].identity: row for row in reversed(chosen)}.values())[
        ::-1
    ]  # Copies count once.
    pooled: Row = {"patient": patient, "n_slides": len(rows), "n_slides_used": len(used)}
    if not used:
        return pooled | {"slide_basis": "no counted slide" + " of the primary tumour" * (basis != "all slides")}
    area, count = sum(row["counted_mm2"] for row in used), sum(row["n_mitoses"] for row in used)
    pooled |= {"slide_basis": basis, "slides_used": ";".join(row["slide_id"] for row in used)}
    pooled |= {
        "counted_mm2": round(area, 5),
        "n_mitoses": count,
        "mitoses_per_mm2": round(count / area, 4) if area else None,
    }
    if spots := [(row["hotspot_count"], row["hotspot_mm2"]) for row in used if "hotspot_count" in row]:
        pooled["hotspot_count"], pooled["hotspot_mm2"] = max(spots)
    return pooled


def patient_rows(rows: list[Row], entries: dict[str, Entry]) -> list[Row]:
    by_patient = defaultdict(list)
    for row in rows:
        if row.get("patient"):
            by_patient[row["patient"]].append(row)
    return [_pool(patient, by_patient[patient], entries) for patient in sorted(by_patient)]
