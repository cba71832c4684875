// The service with one file for each key. Values are kept as canonical text, since JSON.parse rounds integers.
"use strict";
const fs = require("fs");

const folder = process.argv[2];
const TOKEN = /[ \t]*(?:([[\]{}:,])|(")|([^ \t[\]{}:,]+))/y;

// Gives a Map for an object, an Array for an array, and canonical text for anything else.
function parse(line) {
  let at = 0;
  function next() {
    TOKEN.lastIndex = at;
    const [, mark, quote, word] = TOKEN.exec(line);
    at = TOKEN.lastIndex;
    if (mark) return mark;
    if (word) return /^-?\d+$/.test(word) ? BigInt(word).toString() : scalar(JSON.parse(word));
    const start = at - quote.length;
    while (line[at] !== '"') at += line[at] === "\\" ? 2 : 1;
    return JSON.stringify(JSON.parse(line.slice(start, ++at)));
  }
  function value(token) {
    if (token !== "[" && token !== "{") return token;
    const items = [];
    for (let inner = next(); inner !== "]" && inner !== "}"; inner = next()) {
      if (inner === ",") continue;
      if (token === "{") next(); // the colon
      items.push(token === "[" ? value(inner) : [inner, value(next())]);
    }
    return token === "[" ? items : new Map(items);
  }
  return value(next());
}

const scalar = (item) => (typeof item === "number" ? item.toExponential() : String(item));

function canonical(item) {
  if (Array.isArray(item)) return `[${item.map(canonical)}]`;
  if (item instanceof Map) return `{${[...item.keys()].sort().map((name) => `${name}:${canonical(item.get(name))}`)}}`;
  return item;
}

// Keys can be too long for file names, so each file has a number, and holds its key and then its value.
const entries = new Map();
let files = 0;
for (const name of fs.readdirSync(folder).filter((name) => /^\d+$/.test(name))) {
  const [key, value] = fs.readFileSync(`${folder}/${name}`, "utf8").split("\n");
  entries.set(key, { name, value });
  files = Math.max(files, Number(name));
}

function write({ op, key, value }) {
  const name = entries.get(key)?.name ?? String(++files);
  if (op !== "delete") {
    fs.writeFileSync(`${folder}/next`, `${key}\n${value}`);
    fs.renameSync(`${folder}/next`, `${folder}/${name}`);
    entries.set(key, { name, value });
  } else if (entries.delete(key)) {
    fs.unlinkSync(`${folder}/${name}`);
  }
}

// Gives the request's fields, or null if it is not a valid one of these kinds.
function read(request, ops) {
  if (!(request instanceof Map)) return null;
  const field = (name) => request.get(`"${name}"`);
  const op = ops.find((name) => field("op") === `"${name}"`);
  if (op === "batch") {
    if (!Array.isArray(field("operations"))) return null;
    const operations = field("operations").map((inner) => read(inner, ["put", "delete"]));
    return operations.includes(null) ? null : { op, operations };
  }
  const [key, value, expected] = [field("key"), canonical(field("value")), canonical(field("expected"))];
  if (!op || typeof key !== "string" || key[0] !== '"') return null;
  if ((op === "put" || op === "cas") && value === undefined) return null;
  return op === "cas" && expected === undefined ? null : { op, key, value, expected };
}

function answer(line) {
  const request = read(parse(line), ["put", "get", "delete", "cas", "batch"]);
  if (!request) return '{"ok":false,"error":"invalid_request"}';
  const held = entries.get(request.key)?.value;
  if (request.op === "get") return held ? `{"ok":true,"found":true,"value":${held}}` : '{"ok":true,"found":false}';
  if (request.op === "cas") {
    if (held === request.expected) write(request);
    return `{"ok":true,"swapped":${held === request.expected}}`;
  }
  (request.operations ?? [request]).forEach(write);
  return '{"ok":true}';
}

const chunk = Buffer.alloc(1 << 16);
let pending = Buffer.alloc(0);
for (let size; (size = fs.readSync(0, chunk)) > 0; ) {
  pending = Buffer.concat([pending, chunk.subarray(0, size)]);
  for (let end; (end = pending.indexOf(10)) >= 0; pending = pending.subarray(end + 1)) {
    fs.writeFileSync(1, answer(pending.toString("utf8", 0, end)) + "\n");
  }
}
