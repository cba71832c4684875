"use strict";
// Text from a task or a candidate reaches the page only as a text node or as an attribute's value.
const CELLS = {
  p: ["", "passed"],
  f: ["×", "failed"],
  s: ["/", "failed on some seeds"],
  u: ["?", "unknown"],
  "-": ["", "not there"],
};
const SURPRISES = ["MISSED", "WRONG"];
const OPENED_AT_FIRST = 3;
const byId = (id) => document.getElementById(id);

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function block([label, text, isDiff]) {
  const lines = isDiff ? text.split(/(?<=\n)/) : [];
  const spans = lines.map((line) => make("span", { class: { "+": "added", "-": "removed" }[line[0]] ?? "" }, line));
  return [make("h4", {}, label), make("pre", {}, ...(lines.length ? spans : [text]))];
}

function finding({ title, code, counts, shared, message, parts }) {
  const heading = [title, " ", make("code", { class: "hint" }, code)];
  const body = [make("p", {}, message), ...parts.flatMap(block)];
  if (counts && !shared) return make("article", { class: "finding bad" }, make("h3", {}, ...heading), ...body);
  const summary = make("summary", {}, make("b", {}, ...heading), make("span", { class: "words" }, ` ${message.split("\n")[0]}`));
  return make("details", { class: "finding unknown" }, summary, ...body);
}

function explanation(matrix, row, column) {
  const title = make("h3", {}, `${row.name}: ${matrix.checks[column].join("/")} ${CELLS[row.cells[column] ?? "-"][1]}`);
  if (!row.failures[column]) return row.reason ? [title, make("pre", {}, row.reason)] : [title];
  const [detail, exchange, seed, folder] = row.failures[column];
  const lines = matrix.shared[exchange].map(([who, text]) =>
    make("tr", { class: who === "reference" ? who : "" }, make("th", { scope: "row" }, who), make("td", {}, text)),
  );
  return [
    title,
    ...(matrix.shared[detail] ? [make("pre", {}, matrix.shared[detail])] : []),
    make("h4", {}, `The exchange on seed ${seed}. All of it is in ${folder}/journal.jsonl`),
    make("table", { class: "exchange" }, ...lines),
  ];
}

function onlyBy(row, checks) {
  const failed = Object.keys(row.failures);
  return row.only === null ? "" : `only by ${failed.length === 1 ? checks[failed[0]].join("/") : row.only}`;
}

function heatMap(matrix) {
  const { checks, rows } = matrix;
  const startsCase = (column) => (column && checks[column][0] !== checks[column - 1][0] ? " first" : "");
  const headings = checks.map((check) =>
    make("th", { class: "check", scope: "col", title: check.join("/") }, make("span", {}, check.join("/"))),
  );
  const cells = rows.map((row) =>
    checks.map((check, column) => {
      const state = row.cells[column] ?? "-";
      const label = `${check.join("/")} ${CELLS[state][1]}`;
      return make("td", { class: `cell ${state}${startsCase(column)}`, tabindex: -1, title: label, "aria-label": label }, CELLS[state][0]);
    }),
  );
  const lines = rows.map((row, at) =>
    make(
      "tr",
      {},
      make("th", { scope: "row", title: row.name }, row.name),
      make("td", {}, row.score),
      make("td", { class: SURPRISES.includes(row.status) ? "surprise" : "" }, row.status),
      make("td", { class: "only" }, onlyBy(row, checks)),
      ...cells[at],
    ),
  );
  const top = make("tr", {}, ...["candidate", "score", "", ""].map((name) => make("th", { scope: "col" }, name)), ...headings);
  const table = make("table", { class: "map", role: "grid", "aria-label": "Candidates against checks" }, make("thead", {}, top), make("tbody", {}, ...lines));
  const panel = make("section", { class: "explanation", "aria-live": "polite" });
  if (checks.length) steer(table, cells, (row, column) => panel.replaceChildren(...explanation(matrix, rows[row], column)));
  const thin = rows.filter((row) => row.only !== null).length;
  const hint = "× failed, / failed on some seeds. Click a cell, or Tab to the map and use the arrow keys; N goes to the next failure.";
  return [
    make("h2", {}, "Candidates against checks"),
    ...(thin ? [make("p", { class: "hint only" }, `${thin} of the planted bugs ${thin === 1 ? "is" : "are"} caught by only one case.`)] : []),
    make("p", { class: "hint" }, hint),
    make("div", { class: "scroller", tabindex: -1 }, table),
    panel,
  ];
}

// The map is one stop for Tab, and the cell that has the focus is explained below it.
function steer(table, cells, explain) {
  const all = cells.flat();
  const width = cells[0].length;
  const isFailure = (cell) => cell.matches(".f, .s");
  let current = Math.max(0, all.findIndex(isFailure));
  all[current].tabIndex = 0;
  table.addEventListener("focusin", ({ target }) => {
    if (!all.includes(target)) return;
    all[current].tabIndex = -1;
    current = all.indexOf(target);
    target.tabIndex = 0;
    explain(Math.floor(current / width), current % width);
  });
  table.addEventListener("keydown", (event) => {
    const start = current - (current % width);
    const next = {
      ArrowLeft: () => Math.max(start, current - 1),
      ArrowRight: () => Math.min(start + width - 1, current + 1),
      ArrowUp: () => current - width,
      ArrowDown: () => current + width,
      Home: () => start,
      End: () => start + width - 1,
      n: () => all.findIndex((cell, at) => at > current && isFailure(cell)),
    }[event.key === "N" ? "n" : event.key];
    if (!next || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    all[next()]?.focus();
  });
}

// The prompt with each requirement marked. A click on one opens its evidence.
function requirementMap({ pieces, items }) {
  const badge = (status) => make("span", { class: `requirement ${status.replace(" ", "-")}` }, status);
  const details = items.map(({ quote, status, evidence }) => {
    const body = evidence.flatMap(([words, listings]) => [make("p", {}, words), ...listings.flatMap(block)]);
    const summary = make("summary", {}, badge(status), " ", quote);
    return make("details", { class: "evidence" }, summary, ...(body.length ? body : [make("p", {}, "No claim was made.")]));
  });
  const prompt = pieces.map(([text, number]) => {
    if (number === null) return text;
    const { status } = items[number];
    const mark = make("a", { class: `requirement ${status.replace(" ", "-")}`, href: "#", title: status }, text);
    mark.addEventListener("click", (event) => {
      event.preventDefault();
      details[number].open = true;
      details[number].querySelector("summary").focus();
    });
    return mark;
  });
  return [make("h2", {}, "What the prompt requires"), make("pre", { class: "prompt" }, ...prompt), ...details];
}

function outputMap({ caption, rows }) {
  const lines = rows.map(([name, check, detail, isFile]) =>
    make(
      "tr",
      { class: isFile ? "file" : "" },
      make("th", { scope: "row" }, name),
      make("td", {}, make("span", { class: `strictness ${check}` }, check)),
      make("td", {}, detail),
    ),
  );
  const top = make("tr", {}, ...["file or field", "check", "as measured"].map((name) => make("th", { scope: "col" }, name)));
  return [
    make("h2", {}, "What the grader checks"),
    make("p", { class: "hint" }, `${caption}.`),
    make("table", { class: "outputs" }, make("thead", {}, top), make("tbody", {}, ...lines)),
  ];
}

// With one check, a heat map would only repeat the scores. Each candidate opens to what the verifier printed.
function candidateList(matrix) {
  const items = matrix.rows.map((row) => {
    const status = make("span", { class: SURPRISES.includes(row.status) ? "surprise" : "words" }, row.status);
    const summary = make("summary", {}, make("code", {}, row.score), ` ${row.name} `, status);
    return make("details", {}, summary, ...(matrix.checks.length ? explanation(matrix, row, 0) : [row.reason ?? ""]));
  });
  return [make("details", { class: "trials" }, make("summary", {}, `All ${matrix.rows.length} candidates, with their scores`), ...items)];
}

function draw(task) {
  const data = task.querySelector("script");
  if (!data) return;
  const [{ findings, notes, outputs, requirements }, matrix] = JSON.parse(data.textContent);
  const list = make("ul", { class: "notes" }, ...notes.map((note) => make("li", {}, note)));
  const counting = findings.filter((found) => found.counts || found.asks).map(finding);
  const others = findings.filter((found) => !found.counts && !found.asks).map(finding);
  const lesser = others.length ? [make("h2", {}, "Leads, and findings that do not fail the task"), ...others] : [];
  const candidates = !matrix ? [] : matrix.checks.length > 1 ? heatMap(matrix) : candidateList(matrix);
  data.replaceWith(make("div", {}, ...(requirements ? requirementMap(requirements) : []), ...counting, ...(outputs ? outputMap(outputs) : []), ...lesser, ...candidates, list));
}

const tasks = [...document.querySelectorAll(".task")].map((element) => ({
  element,
  name: element.querySelector(".name").textContent.toLowerCase(),
  codes: element.dataset.codes.split(" "),
}));

function filter() {
  const [name, verdict, code] = ["name", "verdict", "code"].map((id) => byId(id).value.trim().toLowerCase());
  let shown = 0;
  for (const task of tasks) {
    const matches = task.name.includes(name) && (!verdict || task.element.dataset.verdict === verdict) && (!code || task.codes.includes(code));
    if (task.element.hidden === matches) task.element.hidden = !matches;
    shown += matches;
  }
  byId("count").textContent = `${shown} of ${tasks.length} shown`;
}

document.addEventListener("toggle", ({ target }) => target.open && target.matches(".task") && draw(target), true);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("name").focus();
});
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".causes a")) return;
  byId("filters").querySelectorAll("#name, #verdict, #code").forEach((field) => (field.value = ""));
  filter();
  byId(target.hash.slice(1)).open = true;
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("change", filter);
byId("theme").addEventListener("change", ({ target }) => (document.documentElement.dataset.theme = target.value));
filter();
// With more than a few, an open task would push the other verdicts out of view.
if (tasks.length && tasks.length <= OPENED_AT_FIRST) {
  for (const { element } of tasks) element.open = tasks.length === 1 || element.matches(".bad");
}
