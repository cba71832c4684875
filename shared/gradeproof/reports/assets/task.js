// Draws one task from its data.
const STRICTNESS =
  "Required: the grade drops without the file. Exact or tolerance: the wrong values that were tried are caught. " +
  "Partly or loose: some wrong values pass. Unchecked: the grader takes any value. Untried: this audit did not get to it.";

const part = (name, heading, ...body) => make("section", { class: name }, make("h2", {}, heading), ...body);
const titleOf = ({ title, code }) => [title, " ", make("code", { class: "hint" }, code)];
const evidenceOf = (found) => fold("Evidence, and the command to see it again", found.evidence.map(block));

function remedy({ fix, place }, label) {
  const [first, ...code] = fix.split("\n");
  const rows = [make("dt", {}, label), make("dd", {}, withCode(first), code.length > 0 && listing(code.join("\n")))];
  return make("dl", {}, rows, place && [make("dt", {}, "See"), make("dd", {}, make("code", {}, place))]);
}

const bodyOf = (found) => [make("p", { class: "message" }, found.message), found.facts.map(block), remedy(found, "Fix"), evidenceOf(found)];

function fault(found) {
  if (found.shared) return lesser(found);
  return make("article", { class: `card finding ${found.severity}` }, make("h3", {}, titleOf(found)), bodyOf(found));
}

const lesser = (found) => make("details", { class: "card finding lesser" }, make("summary", {}, titleOf(found)), bodyOf(found));

function question(asked, withPrompt) {
  return make(
    "article",
    { class: "card question unknown", "data-id": asked.id, tabindex: -1 },
    make("h3", {}, titleOf(asked)),
    listing(asked.message, asked.message.includes("\n@@ ")),
    asked.facts.map(block),
    withPrompt && block(["The prompt says", asked.prompt]),
    answerFields(asked),
    remedy(asked, "If a fault"),
    evidenceOf(asked),
  );
}

function questionList(questions) {
  const [{ prompt }] = questions;
  const isShared = questions.every((asked) => asked.prompt === prompt);
  const cards = make("div", {}, questions.map((asked) => question(asked, !isShared)));
  const aside = make("aside", {}, isShared && block(["The prompt says", prompt]), make("h4", { class: "label" }, "What each answer says of a candidate"), rulingsKey());
  const section = part("questions", SHARED.headings.question[0], hint(SHARED.headings.question[1]), make("div", { class: "asking" }, aside, cards));
  // The bar with the save button comes into view with the first question.
  new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && byId("answers").hidden && showAnswers()).observe(section);
  return section;
}

// The prompt with each requirement marked. A click on one opens its evidence.
function requirementMap({ pieces, items }) {
  const badge = (status) => make("span", { class: `requirement ${status.replaceAll(" ", "-")}` }, status);
  const details = items.map(({ quote, status, evidence }) => {
    const body = evidence.flatMap(([words, listings]) => [make("p", {}, words), ...listings.flatMap(block)]);
    const summary = make("summary", {}, badge(status), " ", quote);
    return make("details", { class: "evidence" }, summary, ...(body.length ? body : [make("p", {}, "No claim was made.")]));
  });
  const prompt = pieces.map(([text, number]) => {
    if (number === null) return text;
    const { status } = items[number];
    const mark = make("a", { class: `requirement ${status.replaceAll(" ", "-")}`, href: "#", title: status }, text);
    mark.addEventListener("click", (event) => {
      event.preventDefault();
      details[number].open = true;
      details[number].querySelector("summary").focus();
    });
    return mark;
  });
  return part("requirements", "What the prompt requires", make("pre", { class: "prompt" }, prompt), details);
}

function outputMap({ caption, rows }) {
  const lines = rows.map(([name, check, detail, isFile, tone]) =>
    make(
      "tr",
      { class: isFile ? "file" : "" },
      make("th", { scope: "row" }, name),
      make("td", {}, make("span", { class: `strictness ${check} ${tone}` }, check)),
      make("td", {}, detail),
    ),
  );
  const top = make("tr", {}, ["file or field", "check", "as measured"].map((name) => make("th", { scope: "col" }, name)));
  const table = make("table", { class: "outputs" }, make("thead", {}, top), make("tbody", {}, lines));
  return part("output-map", "What the grader checks in each output", hint(`${caption}. ${STRICTNESS}`), table);
}

function notCounted({ harness, leads, settled }) {
  const groups = [
    [SHARED.headings.harness, harness],
    [SHARED.headings.lead, leads],
    [["Accepted, or ruled to be no fault", ""], settled],
  ].filter(([, some]) => some.length);
  const folds = groups.map(([[heading, meaning], some]) => fold(`${heading} (${some.length})`, hint(meaning), some.map(lesser)));
  return folds.length > 0 && part("uncounted", "Not counted in the verdict", folds);
}

function auditOf(data, candidates, count) {
  const [faultsHeading, faultsMeaning] = SHARED.headings.fault;
  const gaps = data.gaps.length > 0 && part("not-checked", "Not checked by this audit", list("gaps", data.gaps));
  const isClean = data.verdict === "clean";
  const tried = [list("notes", [...data.tried, ...data.notes]), candidates];
  return [
    isClean && gaps,
    data.requirements && requirementMap(data.requirements),
    data.faults.length > 0 && part("faults", data.faults.length > 1 ? faultsHeading : "Proven fault", hint(faultsMeaning), data.faults.map(fault)),
    data.questions.length > 0 && questionList(data.questions),
    data.figures.length > 0 && part("figures", "Scores", list("gaps", data.figures)),
    data.outputs && outputMap(data.outputs),
    !isClean && gaps,
    data.departures.length > 0 && part("departures", "Unlike the task's own settings", list("gaps", data.departures)),
    notCounted(data),
    data.tried.length > 0 &&
      part(
        "details",
        "Details",
        fold(`What was tried, with the scores of ${count} candidates`, tried),
        data.inapplicable.length > 0 && fold("Why some probes did not apply", list("notes", data.inapplicable)),
      ),
  ];
}

function draw(task) {
  const script = task.querySelector("script");
  if (!script) return;
  const [data, matrix] = JSON.parse(script.textContent);
  const candidates = matrix && (matrix.checks.length > 1 ? heatMap(matrix) : candidateList(matrix));
  const body = data.isAudit
    ? auditOf(data, candidates, matrix?.rows.length ?? 0)
    : [data.notes.map((note) => listing(note)), candidates, list("notes", data.tried)];
  script.replaceWith(make("div", {}, data.obstacle && part("obstacle", "What stopped it", listing(data.obstacle)), body));
}
