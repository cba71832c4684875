// Wires the page: the filters, the links to tasks, and the way from one question to the next.
const OPENED_AT_FIRST = 3;
const FILTERS = ["name", "verdict", "code"];
const tasks = [...document.querySelectorAll(".task")].map((element) => ({
  element,
  name: element.querySelector(".name").textContent.toLowerCase(),
  codes: element.dataset.codes.split(" "),
}));

function filter() {
  const [name, verdict, code] = FILTERS.map((id) => byId(id).value.trim().toLowerCase());
  let shown = 0;
  for (const task of tasks) {
    const matches = task.name.includes(name) && (!verdict || task.element.dataset.verdict === verdict) && (!code || task.codes.includes(code));
    if (task.element.hidden === matches) task.element.hidden = !matches;
    shown += matches;
  }
  byId("count").textContent = `${shown} of ${tasks.length} shown`;
}

function reveal(task) {
  if (task.hidden) {
    FILTERS.forEach((id) => (byId(id).value = ""));
    filter();
  }
  task.open = true;
  draw(task);
  return task;
}

function ask() {
  const [number, id] = nextQuestion();
  const card = [...reveal(byId(`task-${number}`)).querySelectorAll(".question")].find((each) => each.dataset.id === id);
  showAnswers();
  // A task's first question needs the prompt, which is above it on a narrow screen.
  (card.previousElementSibling ? card : card.closest(".questions")).scrollIntoView();
  card.focus({ preventScroll: true });
}

function wireSuite() {
  document.addEventListener("toggle", ({ target }) => target.open && target.matches(".task") && draw(target), true);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    byId("name").focus();
  });
  document.addEventListener("click", (event) => {
    if (!event.target.matches("a.to")) return;
    const task = reveal(byId(event.target.hash.slice(1)));
    const within = { question: ".questions", gaps: ".not-checked" }[event.target.dataset.to];
    if (!within) return;
    event.preventDefault();
    task.querySelector(within).scrollIntoView();
  });
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("filters").addEventListener("input", filter);
  byId("filters").addEventListener("change", filter);
  filter();
  // With more than a few, an open task would push the other verdicts out of view.
  if (tasks.length <= OPENED_AT_FIRST) {
    for (const { element } of tasks) element.open = !element.querySelector(".verdict").matches(".good, .unknown");
  }
}

if (byId("filters")) wireSuite();
else draw(byId("task-0"));
document.querySelector(".alone .not-checked")?.setAttribute("id", "gaps");
byId("theme").addEventListener("change", ({ target }) => (document.documentElement.dataset.theme = target.value));
byId("begin")?.addEventListener("click", ask);
byId("onward").addEventListener("click", ask);
byId("save").addEventListener("click", saveAnswers);
if (answers.size) showAnswers();
