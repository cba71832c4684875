// One pass over the observations, with a matrix for the conversion. It rounds its results to seven places.
"use strict";

const rounded = (number) => Number(number.toFixed(7));

function review({ query_frame, recording: { source, metadata, observations } }) {
  const { axes, signs, meters_per_unit, origin_m } = metadata.world_from_sensor;
  const { position0_m, velocity0_m_s, gravity_m_s2 } = metadata.analytic;
  const matrix = axes.map((axis, row) => [0, 1, 2].map((column) => (column === axis ? signs[row] * meters_per_unit : 0)));
  const apply = (vector) => matrix.map((row) => row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2]);
  const missing = new Set(metadata.expected_frames);
  let queried, peak, worst = 0;
  for (const { frame, tick, position, velocity } of observations) {
    const t = (tick - metadata.clock.origin_tick) * metadata.clock.seconds_per_tick;
    const world = apply(position).map((value, j) => value + origin_m[j]);
    const off = world.map((value, j) => value - position0_m[j] - t * (velocity0_m_s[j] + (t * gravity_m_s2[j]) / 2));
    worst = Math.max(worst, Math.hypot(...off));
    if (!peak || world[2] > peak.z || (world[2] === peak.z && frame < peak.frame)) peak = { frame, z: world[2] };
    if (frame === query_frame) queried = { t, world, speed: Math.hypot(...velocity) * meters_per_unit };
    missing.delete(frame);
  }
  return {
    missing_frames: [...missing].sort((a, b) => a - b),
    peak_height_m: rounded(peak.z),
    peak_frame: peak.frame,
    max_position_error_m: rounded(worst),
    speed_m_s: rounded(queried.speed),
    position_m: queried.world.map(rounded),
    time_seconds: rounded(queried.t),
    frame: query_frame,
    source_sha256: source.sha256,
  };
}

let pending = "";
process.stdin.setEncoding("utf8").on("data", (text) => {
  const lines = (pending + text).split("\n");
  pending = lines.pop();
  for (const line of lines) process.stdout.write(`${JSON.stringify({ report: review(JSON.parse(line)), ok: true })}\r\n`);
});
