// A task's candidates against its checks, and the exchange behind each failure.
const CELLS = {
  p: ["", "passed"],
  f: ["×", "failed"],
  s: ["/", "failed on some seeds"],
  u: ["?", "unknown"],
  "-": ["", "not there"],
};
const SURPRISES = ["MISSED", "WRONG"];

function explanation(matrix, row, column) {
  const title = make("h4", {}, `${row.name}: ${matrix.checks[column].join("/")} ${CELLS[row.cells[column] ?? "-"][1]}`);
  if (!row.failures[column]) return row.reason ? [title, make("pre", {}, row.reason)] : [title];
  const [detail, exchange, seed, folder] = row.failures[column];
  const lines = matrix.shared[exchange].map(([who, text]) =>
    make("tr", { class: who === "reference" ? who : "" }, make("th", { scope: "row" }, who), make("td", {}, text)),
  );
  return [
    title,
    ...(matrix.shared[detail] ? [make("pre", {}, matrix.shared[detail])] : []),
    make("h4", { class: "label" }, `The exchange on seed ${seed}. All of it is in ${folder}/journal.jsonl`),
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
  const keys = "× failed, / failed on some seeds. Click a cell, or Tab to the map and use the arrow keys; N goes to the next failure.";
  return [
    ...(thin ? [make("p", { class: "hint" }, `${thin} of the planted bugs ${thin === 1 ? "is" : "are"} caught by only one case.`)] : []),
    hint(keys),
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

// With one check, a heat map would only repeat the scores. Each candidate opens to what the verifier printed.
function candidateList(matrix) {
  const items = matrix.rows.map((row) => {
    const status = make("span", { class: SURPRISES.includes(row.status) ? "surprise" : "words" }, row.status);
    const summary = make("summary", {}, make("code", {}, row.score), ` ${row.name} `, status);
    return make("details", {}, summary, ...(matrix.checks.length ? explanation(matrix, row, 0) : [row.reason ?? ""]));
  });
  return make("div", { class: "trials" }, items);
}
