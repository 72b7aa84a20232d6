// @ts-check
"use strict";

/** A quoted name, or a run of the characters that plain names and numbers have. */
const WORD = /[%$@]?(?:"(?:[^"\\]|\\.)*"|[\w.]+)/g;
/** A longer page makes a line's names clickable only once the pointer is on it. */
const MOST_EAGER_LINES = 5000;

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)].map((found) => /** @type {HTMLElement} */ (found));
/** @type {(line: Element) => string} */
const textOf = (line) => line.textContent ?? "";
/** @type {(line: Element, name: string) => boolean} */
const mentions = (line, name) => textOf(line).includes(name) && [...textOf(line).matchAll(WORD)].some(([word]) => word === name);

const columns = all(".column").map((element) => ({ element, lines: all(".code > div", element) }));
const everyLine = columns.flatMap(({ lines }) => lines);
const labels = new Set(everyLine.filter((line) => !("inst" in line.dataset)).map((line) => textOf(line).match(/^("(?:[^"\\]|\\.)*"|[\w.]+):/)?.[1]));

/** Wraps the registers, symbols, slots and blocks of a line. @param {HTMLElement} line */
function decorate(line) {
  if (line.childElementCount > 0) return;
  const text = textOf(line);
  const parts = [];
  let done = 0;
  for (const { 0: word, index } of text.matchAll(WORD)) {
    if (!/^([%$@]|slot\d+$)/.test(word) && !labels.has(word)) continue;
    const span = document.createElement("span");
    span.dataset.name = span.textContent = word;
    parts.push(text.slice(done, index), span);
    done = index + word.length;
  }
  line.replaceChildren(...parts, text.slice(done));
}

/** Brings a line to the middle of its column, and moves nothing else. @param {HTMLElement | undefined} line */
function centre(line) {
  const view = line?.parentElement;
  if (!line || !view) return;
  view.scrollTop += line.getBoundingClientRect().top - view.getBoundingClientRect().top - view.clientHeight / 2;
}

/**
 * The lines of each column that have to do with some lines of the column `origin`. Where a name is
 * gone, as after allocation, the instructions that had it stand for it.
 * @param {number} origin
 * @param {(lines: HTMLElement[]) => HTMLElement[]} choose
 */
function trace(origin, choose) {
  const found = columns.map(({ lines }) => choose(lines));
  for (const step of [1, -1]) {
    for (let at = origin + step; at in columns; at += step) {
      const insts = new Set(found[at - step].map((line) => line.dataset.inst));
      if (found[at].length === 0) found[at] = columns[at].lines.filter((line) => line.dataset.inst && insts.has(line.dataset.inst));
    }
  }
  return found;
}

/** Highlights a name in every pass, or nothing. @param {string | undefined} name @param {number} origin */
function follow(name, origin) {
  all(".followed, .related").forEach((element) => element.classList.remove("followed", "related"));
  if (name === undefined) return;
  trace(origin, (lines) => lines.filter((line) => mentions(line, name))).forEach((lines, at) => {
    for (const line of lines) {
      decorate(line);
      line.classList.add("related");
    }
    if (at !== origin) centre(lines[0]);
  });
  all("[data-name]").forEach((element) => element.classList.toggle("followed", element.dataset.name === name));
}

/** Shows one view in the columns that have it, and code in the others. @param {string} view */
function show(view) {
  all("button[data-view]").forEach((button) => (button.ariaPressed = String(button.dataset.view === view)));
  const having = columns.filter(({ element }) => element.querySelector(`.view[data-view="${view}"]`));
  for (const column of columns) {
    const shown = having.includes(column) ? view : "code";
    all(".view", column.element).forEach((element) => (element.hidden = element.dataset.view !== shown));
  }
  const target = having.length < columns.length ? having.at(-1) : having.find(({ element }) => element.matches(".blamed"));
  target?.element.scrollIntoView({ inline: "end" });
}

/** Opens every column at the place of the finding. */
function openAtFinding() {
  const marked = all(".marked")[0];
  if (!marked) return;
  const name = textOf(marked).match(/%(?:"(?:[^"\\]|\\.)*"|[\w.]+)/)?.[0];
  const last = columns.length - 1;
  const found = trace(last, (lines) => (lines.includes(marked) ? [marked] : lines.filter((line) => name && mentions(line, name))));
  found.forEach((lines) => centre(lines[0]));
}

/** Flips a button, and says whether it is now pressed. @param {HTMLElement} button */
function toggle(button) {
  button.ariaPressed = String(button.ariaPressed !== "true");
  return button.ariaPressed === "true";
}

/** @param {HTMLElement} button */
function press(button) {
  const { view, column } = button.dataset;
  const root = document.documentElement;
  if (view) show(view);
  if (column) columns[Number(column)].element.hidden = !toggle(button);
  if (button.id === "values") root.classList.toggle("values", toggle(button));
  if (button.id === "theme") {
    const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.style.colorScheme = isDark ? "light" : "dark";
  }
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) return press(target);
  const named = target instanceof Element ? target.closest("[data-name]") : null;
  if (!named) return;
  const name = named.classList.contains("followed") ? undefined : (named.getAttribute("data-name") ?? undefined);
  follow(name, columns.findIndex(({ element }) => element.contains(named)));
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && follow(undefined, 0));
document.addEventListener("pointerover", ({ target }) => {
  if (target instanceof HTMLElement && target.matches(".code > div")) decorate(target);
});

if (everyLine.length <= MOST_EAGER_LINES) everyLine.forEach(decorate);
all('[data-view="graph"] text').forEach((text) => (text.dataset.name = textOf(text)));
all("button[data-view]").forEach((button) => (button.hidden = all(`.view[data-view="${button.dataset.view}"]`).length === 0));
all("#values, .legend .idle").forEach((element) => (element.hidden = all(".code > [title]").length === 0));
show("code");
openAtFinding();
