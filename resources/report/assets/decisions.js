// One slide's review: the decisions made in this browser, over those that the last run read.
"use strict";

const REVIEW_HEADER = "format,slide,identity,x,y,decision,decided_at";
const REVIEW_FORMAT = 1;
const UNDO_STEPS = 500;

class Decisions {
  constructor(slide, identity, cells) {
    this.slide = slide;
    this.identity = identity;
    this.storageKey = `metaphase-review-${REVIEW_FORMAT}/${slide}/${identity}`;
    this.fromRun = new Map(cells.map((cell) => [cell.key, ["reject", "accept"][cell.accepted] ?? "undecided"]));
    this.isKept = true;
    this.load();
  }

  /** `own` maps a cell's key to `{ decision, at, saved, over }`, where `over` is what the run said at that time. */
  load() {
    let stored = null;
    try {
      stored = JSON.parse(localStorage.getItem(this.storageKey));
    } catch {
      this.isKept = false;
    }
    this.own = new Map(stored?.own);
    this.steps = stored?.steps ?? [];
    this.last = stored?.last;
    // A run that has changed its mind on a saved cell has read that file or a later one, and knows better.
    for (const [key, entry] of this.own) {
      if (entry.saved && this.fromRun.has(key) && this.fromRun.get(key) !== entry.over) this.own.delete(key);
    }
    if (stored && this.own.size < stored.own.length) this.store();
  }

  store() {
    try {
      localStorage.setItem(this.storageKey, JSON.stringify({ own: [...this.own], steps: this.steps, last: this.last }));
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
  }

  of(key) {
    return this.own.get(key)?.decision ?? this.fromRun.get(key);
  }

  get unsaved() {
    return [...this.own.values()].filter((entry) => !entry.saved).length;
  }

  set(key, decision) {
    // The latest decision wins, so a change must be later even if the clock has been put back.
    const at = Math.max(Date.now(), (this.own.get(key)?.at ?? 0) + 1);
    this.own.set(key, { decision, at, saved: false, over: this.fromRun.get(key) });
  }

  decide(key, decision) {
    if (decision === this.of(key)) return;
    this.steps = [...this.steps.slice(1 - UNDO_STEPS), { key, decision: this.of(key), entry: this.own.get(key) }];
    this.set(key, decision);
    this.last = key;
    this.store();
  }

  /** Returns the key of the cell that changed. What is already in a file can only be overruled by a new decision. */
  undo() {
    const step = this.steps.pop();
    if (!step) return undefined;
    if (step.saved) this.set(step.key, step.decision);
    else if (step.entry) this.own.set(step.key, step.entry);
    else this.own.delete(step.key);
    this.last = step.key;
    this.store();
    return step.key;
  }

  /** Downloads every decision that no run has taken up yet, even if it was saved before. Returns the file's name. */
  save() {
    const lines = [...this.own].map(([key, { decision, at }]) =>
      [REVIEW_FORMAT, this.slide, this.identity, key, decision, new Date(at).toISOString()].join(","));
    const name = `${this.slide}.review.${new Date().toISOString().replace(/[-:.]/g, "")}.csv`;
    const file = new Blob([[REVIEW_HEADER, ...lines, ""].join("\n")], { type: "text/csv" });
    html("a", { href: URL.createObjectURL(file), download: name }).click();
    for (const item of [...this.own.values(), ...this.steps]) item.saved = true;
    this.store();
    return name;
  }
}
