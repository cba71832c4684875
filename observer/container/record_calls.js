// Records the calls that a module's functions get from outside it. This text is appended to the module.
// Each call adds a line to the file `_record`. `_path` is the module's file, and `_names` are its functions.
function _gradeproof_record(_record, _path, ..._names) {
  let depth = 0;
  const isPlain = (f) => typeof f === "function" && !/^class/.test(f);
  const recording = (name, f) => !isPlain(f) ? f : Object.assign(function (...args) {
    const line = JSON.stringify([_path, name, args]) + "\n";
    if (!depth++) (process.getBuiltinModule || require)("fs").appendFileSync(_record, line);
    try { return f.apply(this, args); } finally { depth--; }
  }, f);
  if (typeof module === "undefined")
    for (const n of _names) try { eval(`${n} = recording(n, ${n})`); } catch {}
  else for (const n of Object.keys(module.exports = recording("default", module.exports)))
    module.exports[n] = recording(n, module.exports[n]);
}
