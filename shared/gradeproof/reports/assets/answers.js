// Takes the reader's answers, and saves them as the file that `gradeproof review --answers` reads.
const STORE = `gradeproof ${SHARED.run || location.pathname}`;
const answers = new Map(recalled().filter(([id]) => SHARED.questions.some(([, known]) => known === id)));
let lastAsked = -1;

// A browser may refuse storage to a local file. The answers then last until the page is closed.
function recalled() {
  try {
    return JSON.parse(localStorage.getItem(STORE)) ?? [];
  } catch {
    return [];
  }
}

function remember() {
  try {
    localStorage.setItem(STORE, JSON.stringify([...answers]));
  } catch {
    // See above.
  }
}

const rulingsKey = () =>
  make("ul", { class: "notes" }, Object.entries(SHARED.rulings).map(([ruling, meaning]) => make("li", {}, make("b", {}, ruling), `: ${meaning}`)));

function answerFields({ id, proving }) {
  const given = answers.get(id);
  const choices = Object.entries(SHARED.rulings).map(([ruling, meaning]) => {
    const radio = make("input", { type: "radio", name: id, value: ruling });
    radio.checked = given?.ruling === ruling;
    const isPlain = ruling === "wrong" || ruling === "right";
    const outcome = ruling === proving ? "(the grader has a fault)" : isPlain && "(no fault)";
    return make("label", { title: meaning }, radio, isPlain ? `the candidate is ${ruling}` : ruling, outcome && make("span", { class: "hint" }, outcome));
  });
  const reason = make("input", { type: "text", placeholder: "Your reason (optional)", "aria-label": "Your reason", value: given?.reason ?? "" });
  const undo = make("button", { type: "button", class: "undo" }, "Clear");
  const fields = make("fieldset", {}, make("legend", {}, SHARED.asked), make("div", { class: "choices" }, choices), make("div", { class: "reason" }, reason, undo));
  const update = () => {
    const ruling = fields.querySelector(":checked")?.value;
    if (ruling) answers.set(id, { ruling, reason: reason.value.trim() });
    else answers.delete(id);
    lastAsked = SHARED.questions.findIndex(([, known]) => known === id);
    remember();
    showAnswers();
  };
  fields.addEventListener("input", update);
  undo.addEventListener("click", () => {
    fields.querySelectorAll("[type=radio]").forEach((radio) => (radio.checked = false));
    reason.value = "";
    update();
  });
  return fields;
}

function showAnswers() {
  byId("answers").hidden = false;
  byId("answered").textContent = `${answers.size} of ${SHARED.questions.length} answered`;
  byId("save").disabled = !answers.size;
  byId("onward").disabled = answers.size === SHARED.questions.length;
  byId("saved").hidden = true;
}

// Return the task's number and the id of the next question with no answer, or else of the first.
function nextQuestion() {
  const open = SHARED.questions.flatMap(([, id], at) => (answers.has(id) ? [] : [at]));
  lastAsked = open.find((at) => at > lastAsked) ?? open[0] ?? 0;
  return SHARED.questions[lastAsked];
}

function saveAnswers() {
  const file = new Blob([JSON.stringify(Object.fromEntries(answers), null, 2), "\n"], { type: "application/json" });
  make("a", { href: URL.createObjectURL(file), download: "answers.json" }).click();
  byId("saved").hidden = false;
}
