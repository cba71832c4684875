"""Checks that a request keeps to TASK.md."""

import json
from typing import Any


def is_valid(line: str) -> bool:
    """Return whether the request is valid. Raises for a request that lacks a field."""
    request = json.loads(line)
    metadata, observations = request["recording"]["metadata"], request["recording"]["observations"]
    mapping, expected = metadata["world_from_sensor"], metadata["expected_frames"]
    frames = [observation["frame"] for observation in observations]
    triples = [
        mapping["signs"],
        mapping["origin_m"],
        *(each[key] for each in observations for key in ("position", "velocity")),
    ]
    triples += [metadata["analytic"][key] for key in ("position0_m", "velocity0_m_s", "gravity_m_s2")]
    scalars = [mapping["meters_per_unit"], metadata["clock"]["origin_tick"], metadata["clock"]["seconds_per_tick"]]
    return (
        request["op"] == "review"
        and len(line.encode()) < 1 << 20
        and not {"\r", "\n"} & set(line)
        and sorted(mapping["axes"]) == [0, 1, 2]
        and set(mapping["signs"]) <= {1, -1}
        and all(len(triple) == 3 and all(map(_is_number, triple)) for triple in triples)
        and all(map(_is_number, [*scalars, *(each["tick"] for each in observations)]))
        and all(_is_number(frame) and frame == int(frame) for frame in expected)
        and len(set(expected)) == len(expected) <= 2000
        and len(set(frames)) == len(frames)
        and request["query_frame"] in frames
        and set(frames) <= set(expected)
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= 2**53
