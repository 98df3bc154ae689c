"""metaphase ask, and its page in Chromium and in Firefox."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from metaphase.cli.asking import write_round
from metaphase.cli.finishing import finish
from metaphase.core import layout
from metaphase.core.errors import UsageError
from metaphase.core.sheets import format_csv
from metaphase.workflow.plan import Plan
from report.cohorts import BUSY, ODD_PATH, read_table


def ask(cohort, about, count, name="first"):
    """The page, and its key's rows."""
    write_round(cohort.out, about, count, 0, page := cohort.root / f"{name}.html")
    return page, read_table(cohort.out / layout.ROUNDS / f"{name}.csv")


def say_yes(cohort, key):
    lines = ["question,answer", *(f"{row['question']},yes" for row in key)]
    (cohort.out / layout.REVIEWS / "answers.csv").write_text("\n".join(lines))


def decide(cohort, **by_reader):
    """On the first counted cell of the busy slide."""
    cell = cohort.mitoses(BUSY)[0]
    for name, word in by_reader.items():
        text = f"slide,x,y,decision,reader\n{BUSY},{cell['x']},{cell['y']},{word},{name}"
        (cohort.out / layout.REVIEWS / f"{name}.csv").write_text(text)


def shown(reader):
    return reader.each("#views", "node.dataset.question")[0]


@pytest.mark.parametrize("about", ["tumour", "cells", "fields"])
def test_the_page_is_blind_and_needs_no_other_file(cohort, about):
    page, key = ask(cohort, about, 4)
    text = re.sub(r"[A-Za-z0-9+/=]{200,}", "", page.read_text())
    assert len(key) == 4
    assert re.findall(r"q[0-9a-f]{12}", text) == [row["question"] for row in key]
    assert not [row[name] for row in key for name in ("slide", "identity") if row[name] in text]
    assert str(cohort.root) not in text
    assert re.findall(r'(?:src|href)="([^"]*)"', text) == ["data:,"]


def test_the_command_works_once_the_slides_are_gone(cohort):
    for slide in cohort.slides.rglob("*.svs"):
        slide.unlink()
    arguments = ["ask", cohort.out, "--about", "cells", "--count", "5", "--seed", "1", "-o", cohort.root / "a/b.html"]
    run = subprocess.run([sys.executable, "-m", "metaphase", *arguments], capture_output=True, text=True)
    assert "has 5 questions about cells" in run.stdout, run.stderr
    assert len(read_table(cohort.out / layout.ROUNDS / "b.csv")) == 5


def test_an_earlier_round_is_never_replaced(cohort):
    page, key = ask(cohort, "cells", 4)
    before = page.read_text()
    assert ask(cohort, "cells", 4) == (page, key)
    with pytest.raises(UsageError, match=r"first\.csv is the key of an earlier round"):
        ask(cohort, "cells", 5)
    assert page.read_text() == before


def test_what_cannot_be_a_page_is_refused(cohort):
    with pytest.raises(UsageError, match=r"ends in \.html"):
        write_round(cohort.out, "cells", 4, 0, cohort.out / layout.SLIDES_TABLE)
    with pytest.raises(UsageError, match="at most 2,000"):
        ask(cohort, "cells", 2001)
    assert not list((cohort.out / layout.ROUNDS).glob("*"))


def test_the_sample_sheets_site_is_a_group_of_the_validation(cohort):
    say_yes(cohort, ask(cohort, "cells", 4)[1])
    name = Path(ODD_PATH).name
    for site in ("Leeds", "York"):
        cohort.settings["samples"].write_text(format_csv(["slide", "Site"], [{"slide": name, "Site": site}]))
        cohort.run()
        groups = [row["group"] for row in read_table(cohort.out / layout.VALIDATION)]
        assert groups[:4] == ["all", "site AA", "site BB", f"site {site}"]


def test_a_conflict_names_its_slide_as_the_tables_do(cohort):
    decide(cohort, ann="accept", ben="reject")
    cohort.run()
    assert [row["slide"] for row in read_table(cohort.out / layout.CONFLICTS)] == [BUSY]


def test_what_arrives_during_a_run_waits_for_the_next(cohort):
    _, key = ask(cohort, "cells", 4)
    decide(cohort, ann="accept")
    cohort.run()
    (cohort.out / layout.CORRECTIONS).unlink()  # As it is until the run's last step.
    say_yes(cohort, key)
    decide(cohort, ben="reject")
    finish(Plan.load(cohort.out))
    assert not (cohort.out / layout.VALIDATION).exists()
    assert not (cohort.out / layout.CONFLICTS).exists()


@pytest.mark.system
def test_two_readers_answer_by_key_and_by_touch_through_a_reload(reader, cohort):
    page, key = ask(cohort, "cells", 5)
    ids, reviews = [row["question"] for row in key], cohort.out / layout.REVIEWS
    reader.open(page)
    assert reader.each("#views .scale") == ["5 µm", "20 µm"]
    assert reader.each("#views image", "node.href.baseVal.slice(0, 28)") == ["data:image/webp;base64,UklGR"] * 2
    reader.press("y", "n", "y", "z")
    assert shown(reader) == ids[2]
    reader.sign("Ann Young")
    reader.touch("[data-answer=unsure]")
    reader.reload()
    assert (shown(reader), reader.text("#saving")) == (ids[3], "3 of 5 answered, 3 not yet in a file")
    reader.press("ArrowLeft", "n")
    assert reader.text("#said").startswith("Changed from unsure to no")
    reader.press("ArrowRight", "y", "y", "n", "n")  # The fourth is skipped, and comes back. Then none is left.
    assert shown(reader) == ""
    path = reader.save(reviews)
    assert path.read_text().startswith("question,answer,reader,answered_at,marks\n")
    assert {row["question"]: row["answer"] for row in read_table(path)} == dict(
        zip(ids, ["yes", "no", "no", "yes", "yes"], strict=True)
    )
    reader.sign("Zoë")
    assert (shown(reader), reader.text("#saving")) == (ids[0], "0 of 5 answered")
    reader.touch("[data-answer=no]")
    reader.touch("[data-answer=no]")
    reader.save(reviews, lambda: reader.touch("[data-key=s]"))
    cohort.run()
    assert read_table(cohort.out / layout.VALIDATION)[0]["n_answers"] == "5"
    conflicts = read_table(cohort.out / layout.CONFLICTS)
    assert [(row["question"], row["yes"], row["no"]) for row in conflicts] == [(ids[0], "ann young", "zoë")]


@pytest.mark.system
def test_marking_exactly_the_counted_cells_of_fields_scores_one(reader, cohort):
    page, key = ask(cohort, "fields", 3)
    reader.open(page)
    reader.sign("Ann")
    for field in key:
        cells = [
            [(float(cell[axis]) - float(field[axis])) / float(field["side_px"]) + 0.5 for axis in "xy"]
            for cell in cohort.mitoses(field["slide"])
        ]
        cells = [cell for cell in cells if all(0 < share < 1 for share in cell)]
        for cell in cells[:1] * 2 + cells:  # A second tap takes a mark away.
            reader.touch("#views > svg", *(min(max(share, 0.005), 0.995) for share in cell))
        reader.press("n" if cells else "y")
        assert shown(reader) == field["question"]
        reader.press("y" if cells else "n", "z")
        assert len(reader.each("#views > svg:first-child circle")) == len(cells)
        reader.press("y" if cells else "n")
    reader.save(cohort.out / layout.REVIEWS)
    cohort.run()
    (row,) = read_table(cohort.out / layout.VALIDATION)
    assert (row["n_answers"], float(row["precision"]), float(row["recall"])) == ("3", 1, 1)


@pytest.mark.system
def test_a_field_whose_marks_were_changed_is_asked_again(chromium, cohort):
    page, key = ask(cohort, "fields", 2)
    chromium.open(page)
    chromium.sign("Ann")
    chromium.press("n", "ArrowLeft")
    chromium.touch("#views > svg")
    assert chromium.text("#saving").startswith("0 of 2 answered")
    chromium.press("ArrowRight", "n")
    assert shown(chromium) == key[0]["question"]
    chromium.press("y")
    assert chromium.text("#saving").startswith("2 of 2 answered")
    saved = read_table(chromium.save(cohort.out / layout.REVIEWS))
    assert [(row["answer"], len(row["marks"].split())) for row in saved] == [("no", 0), ("yes", 1)]


@pytest.mark.system
def test_the_tap_that_changes_the_reader_answers_nothing(chromium, cohort):
    page, key = ask(cohort, "tumour", 3)
    chromium.open(page)
    chromium.sign("Ann")
    chromium.press("y")
    chromium.page.fill("#reader", "Ben")
    chromium.click("[data-answer=no]")
    assert (shown(chromium), chromium.text("#saving")[:6]) == (key[0]["question"], "0 of 3")
