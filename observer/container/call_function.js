// Calls a module's function with the arguments on each line of stdin. It takes the module's file and the name.
// Each call prints a line: `=` and the value, `!` and the error's type, or `?` if it took too much time or space.
// It gives up after a few calls hang.
const files = require("fs"), [path, name] = process.argv.slice(1), lines = files.readFileSync(0, "utf8").split("\n");
const exact = (_, value) => typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
console.log = () => {};
import(path).then(async (loaded) => {
  const f = loaded[name] ?? loaded.default[name];
  let hung = 0;
  for (const line of lines.filter(Boolean)) {
    let answer;
    try {
      const value = await require("vm").runInNewContext("f(...args)", { f, args: JSON.parse(line) }, { timeout: 1000 });
      answer = "=" + JSON.stringify(value ?? null, exact);
    } catch (error) { answer = error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT" && ++hung ? "?" : "!" + error?.name; }
    files.writeSync(1, (answer.length < 20000 ? answer : "?") + "\n");
    if (hung > 3) break;
  }
  process.exit();
});
