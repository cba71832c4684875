// Stops the clocks. It is appended to the code that the agent was given, whose last statement may lack a semicolon.
;{
  const now = Date.now(), since = performance.now(), fine = process.hrtime.bigint();
  Date.now = () => now;
  performance.now = () => since;
  process.hrtime = Object.assign(() => [0, 0], { bigint: () => fine });
}
