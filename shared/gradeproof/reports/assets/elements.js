// Text from a task or a candidate reaches the page only as a text node or as an attribute's value.
const byId = (id) => document.getElementById(id);
const SHARED = JSON.parse(byId("shared").textContent);

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const hint = (text) => make("p", { class: "hint" }, text);
const fold = (summary, ...body) => make("details", { class: "fold" }, make("summary", {}, summary), ...body);
const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? make("code", {}, part) : part));
const list = (name, lines) => lines.length > 0 && make("ul", { class: name }, lines.map((line) => make("li", {}, withCode(line))));

function listing(text, isDiff) {
  if (!isDiff) return make("pre", {}, text);
  const marked = (line) => make("span", { class: { "+": "added", "-": "removed" }[line[0]] ?? "" }, line);
  return make("pre", {}, text.split(/(?<=\n)/).map(marked));
}

const block = ([label, text, isDiff]) => [make("h4", { class: "label" }, label), listing(text, isDiff)];
