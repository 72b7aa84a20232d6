// @ts-check
// biome-ignore-all lint/correctness/noUnusedVariables: browser.rs calls these by name.
// What browser.rs tries on a page. It is loaded ahead of the page's own script.

/** @type {string[]} */
const problems = [];
addEventListener("error", ({ message }) => problems.push(message));
addEventListener("securitypolicyviolation", ({ blockedURI }) => problems.push(`loads ${blockedURI}`));

/** @type {(what: string, holds: unknown) => unknown} */
const check = (what, holds) => holds || problems.push(what);
/** @type {(selector: string) => Element[]} */
const shown = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.getClientRects().length > 0);
/** @type {(selector: string) => void} */
const click = (selector) => void shown(selector)[0].dispatchEvent(new MouseEvent("click", { bubbles: true }));

/** @param {() => void} trial */
function run(trial) {
  try {
    trial();
    check("names stay text", document.images.length === 0 && document.scripts.length === 3);
  } catch (error) {
    problems.push(String(error));
  }
  document.body.dataset.outcome = problems.join("; ") || "passed";
}

function explore() {
  const count = shown(".column").length;
  check("passes stand side by side", count > 3 && new Set(shown(".column").map((it) => it.getBoundingClientRect().top)).size === 1);
  check("changes are marked", shown(".code > .new").length > 0 && shown(".code > .gone").length > 0);

  click('.code [data-name="%a"]');
  check("a value is followed through every pass", shown(".column:has(.related)").length === count);
  click(".followed");
  check("a second click lets it go", shown(".related").length === 0);

  click('button[data-view="graph"]');
  check("the path and critical edges are drawn", shown(".graph .edge.green.dashed").length > 0 && shown(".code").length === 0);
  check("a block's name is drawn as text", shown(".graph text").some((it) => it.textContent?.includes("<img src=x>")));
  click('button[data-view="intervals"]');
  check("intervals have registers", shown(".chart .bar").length > 0 && shown(".chart .lane").length > 0);
  click('button[data-view="dag"]');
  check("the DAG is drawn", shown('[data-view="dag"] .graph rect').length > 0);

  click("button[data-column]");
  check("a column can be hidden", shown(".column").length === count - 1);
  const paper = () => getComputedStyle(document.body).backgroundColor;
  const before = paper();
  click("#theme");
  check("there are two themes", paper() !== before);
}

function opensAtFinding() {
  const line = shown(".marked")[0];
  const { top, left } = line.getBoundingClientRect();
  check("the wrong instruction is marked", line.textContent?.includes("and %v3000"));
  check("it is on the screen", line.contains(document.elementFromPoint(left + 30, top + 5)));
  const before = shown(".code > .gone")[0].getBoundingClientRect().top;
  check("it stands beside what it was", Math.abs(before - top) < 40);
}

function listsFinding() {
  check("the finding has a link", shown('a[href$=".html"]')[0].textContent === "miscompile in command");
  check("coverage is shown", shown("meter").length > 1);
}
