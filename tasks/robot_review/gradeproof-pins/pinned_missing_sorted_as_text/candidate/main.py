import json
import math
import sys
from typing import Any

Table = dict[str, Any]


def rotated(sensor: list[float], mapping: Table) -> list[float]:
    unit = mapping["meters_per_unit"]
    return [sensor[axis] * sign * unit for axis, sign in zip(mapping["axes"], mapping["signs"], strict=True)]


def position_of(observation: Table, mapping: Table) -> list[float]:
    return [a + b for a, b in zip(rotated(observation["position"], mapping), mapping["origin_m"], strict=True)]


def time_of(observation: Table, clock: Table) -> float:
    return float((observation["tick"] - clock["origin_tick"]) * clock["seconds_per_tick"])


def ideal(t: float, analytic: Table) -> list[float]:
    terms = zip(analytic["position0_m"], analytic["velocity0_m_s"], analytic["gravity_m_s2"], strict=True)
    return [p + v * t + g * t * t / 2 for p, v, g in terms]


def review(request: Table) -> Table:
    recording, query = request["recording"], request["query_frame"]
    metadata = recording["metadata"]
    mapping = metadata["world_from_sensor"]
    seen = {observation["frame"]: observation for observation in recording["observations"]}
    positions = {frame: position_of(observation, mapping) for frame, observation in seen.items()}
    times = {frame: time_of(observation, metadata["clock"]) for frame, observation in seen.items()}
    errors = [math.dist(positions[frame], ideal(times[frame], metadata["analytic"])) for frame in seen]
    peak = min(seen, key=lambda frame: (-positions[frame][2], frame))
    return {
        "source_sha256": recording["source"]["sha256"],
        "frame": query,
        "time_seconds": times[query],
        "position_m": positions[query],
        "speed_m_s": math.hypot(*rotated(seen[query]["velocity"], mapping)),
        "max_position_error_m": max(errors),
        "peak_frame": peak,
        "peak_height_m": positions[peak][2],
        "missing_frames": sorted(set(metadata["expected_frames"]) - set(seen), key=str),
    }


for line in sys.stdin.buffer:
    print(json.dumps({"ok": True, "report": review(json.loads(line))}), flush=True)
