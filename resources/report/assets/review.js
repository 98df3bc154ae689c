// The gallery of counted cells, and its keys.
"use strict";

const pictures = window.PICTURES;
const { slide, identity, mpp } = find("#review").dataset;
const decisions = new Decisions(slide, identity, pictures.cells);
const maps = new Maps(pictures, Number(mpp), (cell) => {
  reveal(cell.key);
  selected().scrollIntoView({ block: "center" });
});
const pager = new Pager(find("#pages"), 96, select);
const grid = find("#cells");

const FILTERS = { all: () => true, hotspot: (cell) => maps.inHotspot(cell), atypical: (cell) => cell.atypical === 1 };
const ORDERS = {
  doubtful: (a, b) => a.score - b.score,
  certain: (a, b) => b.score - a.score,
  position: (a, b) => a.y - b.y || a.x - b.x,
};
const DECISION_NAMES = { accept: "accepted", reject: "rejected", undecided: "undecided" };

// The list changes only with the menus, so a cell stays in its place once it is decided.
let listed = [];
let index = 0;
let onPage = [];
let savedAs = "";

const crop = (cell) => (cell.image ? html("img", { src: cell.image, alt: "" }) : html("span", { class: "absent" }, "No picture is available"));

function list() {
  const show = find("#show").value;
  listed = pictures.cells.filter(FILTERS[show] ?? ((cell) => decisions.of(cell.key) === show)).sort(ORDERS[find("#order").value]);
  onPage = [];
  select(0);
}

function reveal(key) {
  if (!listed.some((cell) => cell.key === key)) {
    find("#show").value = "all";
    list();
  }
  select(listed.findIndex((cell) => cell.key === key));
}

function tile(cell, place) {
  const label = html("span", { class: "score" }, cell.score.toFixed(2), cell.atypical ? html("abbr", { title: "Called atypical" }, "atyp.") : "");
  const node = html("div", { role: "option", id: `cell-${place}`, "data-cell": cell.key }, crop(cell), label);
  node.onclick = () => select(pager.start + place);
  return node;
}

function select(wanted) {
  index = Math.max(0, Math.min(wanted, listed.length - 1));
  const page = pager.around(listed, index);
  if (!page.length) grid.replaceChildren(html("p", { class: "note" }, "No such cells."));
  else if (page[0] !== onPage[0]) grid.replaceChildren(...page.map(tile));
  onPage = page;
  page.forEach((cell, place) =>
    filled(grid.children[place], { class: decisions.of(cell.key), "aria-selected": cell === listed[index] }, []));
  grid.setAttribute("aria-activedescendant", `cell-${index - pager.start}`);
  drawCloseup(listed[index]);
  maps.point(listed[index]);
}

function drawCloseup(cell) {
  find("#closeup").replaceChildren(cell ? crop(cell) : "");
  find("#closeup").className = cell ? decisions.of(cell.key) : "";
  const facts = cell && [
    `Probability ${cell.score.toFixed(2)}`,
    cell.atypical && "called atypical",
    DECISION_NAMES[decisions.of(cell.key)],
    `x ${Math.round(cell.x)}, y ${Math.round(cell.y)}`,
    cell.image && `${pictures.cell_side_um} µm wide`,
    cell.image && !cell.from_slide && "cut from the tiles",
  ];
  find("#about").textContent = facts?.filter(Boolean).join(" · ") ?? "";
}

function drawProgress() {
  const byDecision = { undecided: [], accept: [], reject: [] };
  for (const cell of pictures.cells) byDecision[decisions.of(cell.key)].push(cell);
  maps.mark(byDecision);
  for (const [decision, cells] of Object.entries(byDecision)) find(`#progress .${decision}`).style.flex = cells.length;
  find("#tally").textContent = Object.entries(DECISION_NAMES).map(([decision, name]) => `${byDecision[decision].length} ${name}`).join(", ");
  const unsaved = decisions.unsaved;
  find("#saving").textContent = unsaved ? `${unsaved} not saved yet` : savedAs && `Saved as ${savedAs}`;
  find("[data-key=s]").disabled = !decisions.own.size;
  find("[data-key=z]").disabled = !decisions.steps.length;
  find("#no-storage").hidden = decisions.isKept;
}

function decide(decision) {
  if (!listed.length) return;
  decisions.decide(listed[index].key, decision);
  select(decision === "undecided" ? index : index + 1);
  drawProgress();
}

const across = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
const KEYS = new Map(Object.entries({
  a: () => decide("accept"),
  r: () => decide("reject"),
  u: () => decide("undecided"),
  z() {
    const key = decisions.undo();
    if (key) reveal(key);
    drawProgress();
  },
  s() {
    if (decisions.own.size) savedAs = decisions.save();
    drawProgress();
  },
  arrowleft: () => select(index - 1),
  arrowright: () => select(index + 1),
  arrowup: () => select(index - across()),
  arrowdown: () => select(index + across()),
}));

const selected = () => find("#cells [aria-selected=true]");

/** Whether the middle of the selected cell is on the screen, in the gallery or close up. */
function isSelectedInView() {
  const boxes = [selected(), find("#closeup")].filter(Boolean).map((node) => node.getBoundingClientRect());
  return boxes.some(({ top, height }) => top + 0.4 * height > 0 && top + 0.6 * height < innerHeight);
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isArrow = key.startsWith("arrow");
  if (!KEYS.has(key) || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z" && key !== "s")) return;
  if (isArrow && (event.target.matches("select, input") || !isSelectedInView())) return;
  event.preventDefault();
  // No cell is decided unseen: not by a key that is held down, nor while the gallery is off the screen.
  const decides = ["a", "r", "u"].includes(key);
  if ((isArrow || !event.repeat) && (!decides || isSelectedInView())) KEYS.get(key)();
  grid.focus({ preventScroll: true });
  if (!isSelectedInView()) find("#review").scrollIntoView();
  selected()?.scrollIntoView({ block: "nearest" });
});
for (const button of document.querySelectorAll("[data-key]")) button.onclick = KEYS.get(button.dataset.key);
find("#show").onchange = find("#order").onchange = list;
addEventListener("storage", (event) => {
  if (event.key !== decisions.storageKey) return;
  decisions.load();
  select(index);
  drawProgress();
});
addEventListener("beforeunload", (event) => {
  if (!decisions.isKept && decisions.unsaved) event.preventDefault();
});

list();
if (decisions.last) reveal(decisions.last);
drawProgress();
