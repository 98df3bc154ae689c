// A page of questions, shown one at a time.
"use strict";

const SIDE = 1000; // Of every picture, so that a mark's place is in thousandths of its field.
const CLOSE_UM = 50;
const MARK_UM = 8;
const round = JSON.parse(find("#data").textContent);
const ids = round.questions;
const isField = round.about === "fields";
const ledger = new Ledger((tell) => new Store(round.id, tell));
const file = {
  stem: `${round.name}.answers`,
  header: "question,answer,reader,answered_at,marks",
  rowOf: ({ subject, answer, reader, marks = [] }, time) => [subject, answer, reader, time, marks.map(([x, y]) => `x${x}y${y}`).join(" ")],
  next: "Send it to whoever gave you this page.",
};
/** A field whose marks have changed since its answer needs another, or the change would be lost. */
const isAnswered = (id) => Boolean(ledger.own(id)) && !drafts.has(id);
const answeredCount = () => ids.filter(isAnswered).length;
const desk = new Desk(ledger, file, () => `${answeredCount()} of ${ids.length} answered` + (ledger.unsaved.length ? `, ${ledger.unsaved.length} not yet in a file` : ""));

/** One past the last question is the end, where a key answers nothing. */
let index = ids.length;
/** In a field: the marks so far. Those of a field left unanswered wait in `drafts`. */
let marks = [];
const drafts = new Map();

/** A picture of `um` microns, with its scale bar. */
const view = (um, label, ...content) =>
  svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": label }, ...content, scaleBar({ x: 0, y: 0, width: SIDE, height: SIDE }, um / SIDE));
const picture = (data) => svg("image", { href: `data:image/webp;base64,${data}`, width: SIDE, height: SIDE });

function subjectView(data, place) {
  const side = (SIDE * round.subject_um) / round.views_um[place];
  const corner = (SIDE - side) / 2;
  const outline =
    round.about === "cells"
      ? svg("circle", { class: "subject", cx: SIDE / 2, cy: SIDE / 2, r: 0.65 * side })
      : svg("rect", { class: "subject", x: corner, y: corner, width: side, height: side });
  return view(round.views_um[place], place ? "Its surroundings" : "The subject", picture(data), outline);
}

function fieldViews(data) {
  const [radius, closeSide] = [MARK_UM, CLOSE_UM].map((um) => (SIDE * um) / round.subject_um);
  const [whole, close] = [0, 1].map(() => svg("svg", {}, picture(data), svg("g")));
  const field = view(round.subject_um, "The field", whole);
  const drawMarks = () => {
    for (const node of [whole, close]) node.lastChild.replaceChildren(...marks.map(([cx, cy]) => svg("circle", { class: "subject", cx, cy, r: radius })));
  };
  const enlarge = (x, y) => close.setAttribute("viewBox", `${x - closeSide / 2} ${y - closeSide / 2} ${closeSide} ${closeSide}`);
  const placeOf = (event) => {
    const { x, y } = pointIn(field, event);
    return [x, y].map((value) => Math.max(0, Math.min(SIDE, Math.round(value))));
  };
  field.onpointermove = (event) => enlarge(...placeOf(event));
  field.onclick = (event) => {
    const [x, y] = placeOf(event);
    const others = marks.filter((mark) => Math.hypot(mark[0] - x, mark[1] - y) > radius);
    marks = others.length < marks.length ? others : [...marks, [x, y]];
    drafts.set(ids[index], marks);
    enlarge(x, y);
    drawMarks();
    ledger.dispatchEvent(new Event("change"));
  };
  enlarge(SIDE / 2, SIDE / 2);
  drawMarks();
  return [field, view(CLOSE_UM, "Close-up", close)];
}

/** A field with marks has mitoses, and one without has none. */
const isAllowed = (answer) => index < ids.length && !(isField && answer === (marks.length ? "no" : "yes"));

function drawButtons() {
  for (const button of document.querySelectorAll("[data-answer]")) {
    button.disabled = !isAllowed(button.dataset.answer);
    button.setAttribute("aria-pressed", isAnswered(ids[index]) && ledger.own(ids[index]).answer === button.dataset.answer);
  }
  const done = answeredCount();
  find("[data-key=z]").disabled = !ledger.steps.length;
  find("#progress").children[0].style.flex = done;
  find("#progress").children[1].style.flex = ids.length - done;
  find("#end h2").textContent = done < ids.length ? `${plural(ids.length - done, "question")} left. Go back to answer them.` : "That was the last question. Thank you.";
}

function show(wanted) {
  index = Math.max(0, Math.min(wanted, ids.length));
  const id = ids[index];
  const pictures = find("#pictures").content.children[index]?.textContent.split(" ") ?? [];
  marks = drafts.get(id) ?? ledger.own(id)?.marks ?? [];
  find("#views").replaceChildren(...(id && isField ? fieldViews(pictures[0]) : pictures.map(subjectView)));
  find("#views").dataset.question = id ?? "";
  find("#views").hidden = !id;
  find("#end").hidden = Boolean(id);
  find("#place").textContent = id ? `${index + 1} of ${ids.length}` : "";
  drawButtons();
}

/** The next question without an answer, coming round to those that were skipped. */
function showOpen(from) {
  const open = [...ids.slice(from), ...ids.slice(0, from)].find((id) => !isAnswered(id));
  show(open ? ids.indexOf(open) : ids.length);
}

for (const [key, answer] of [["y", "yes"], ["n", "no"], ["u", "unsure"]]) {
  desk.on(key, () => {
    if (!isAllowed(answer)) return;
    drafts.delete(ids[index]);
    desk.answer(ids[index], answer, { was: ledger.own(ids[index])?.answer, now: answer, marks: isField ? marks : undefined });
    showOpen(index + 1);
  });
}
desk.on("z", () => {
  const step = ledger.steps.at(-1);
  if (!step) return;
  const last = ledger.own(step.subject);
  ledger.undo(step);
  if (isField && !ledger.own(last.subject)) drafts.set(last.subject, last.marks);
  desk.say("");
  show(ids.indexOf(last.subject));
});
desk.on("arrowleft", () => show(index - 1));
desk.on("arrowright", () => show(index + 1));
ledger.addEventListener("restart", () => {
  drafts.clear();
  showOpen(0);
});
ledger.addEventListener("change", drawButtons);
