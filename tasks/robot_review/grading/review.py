"""A recording in the world's frame, its right review, and the request that a sensor would have made of it."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
Question = tuple[str, dict[str, Any]]  # a request's line, and the right report
FRAMES = ("frame", "peak_frame", "missing_frames")


@dataclass(frozen=True)
class Recording:
    """One row for each expected frame. Times are whole steps, so that a clock can give them without rounding."""

    frames: Numbers
    steps: Numbers
    step_seconds: float
    positions: Numbers
    velocities: Numbers
    analytic: Numbers  # the rows are p0, v0 and g
    label: str = "constructed"
    given_digest: str = ""  # in place of its own

    def review(self, query: int, seen: Numbers) -> dict[str, Any]:
        """Return the right report. `query` is a row number, and `seen` lists the rows that were observed."""
        times, positions = self.steps * self.step_seconds, self.positions.astype(np.float64)
        p0, v0, g = self.analytic
        ideal = p0 + np.outer(times, v0) + np.outer(times**2 / 2, g)
        height = positions[seen, 2].max()
        return {
            "source_sha256": self.digest(),
            "frame": int(self.frames[query]),
            "time_seconds": float(times[query]),
            "position_m": positions[query].tolist(),
            "speed_m_s": float(np.linalg.norm(self.velocities[query].astype(np.float64))),
            "max_position_error_m": float(np.linalg.norm(positions - ideal, axis=1)[seen].max()),
            "peak_frame": int(self.frames[seen][positions[seen, 2] == height].min()),
            "peak_height_m": float(height),
            "missing_frames": np.setdiff1d(self.frames, self.frames[seen]).tolist(),
        }

    def digest(self) -> str:
        return self.given_digest or hashlib.sha256(self.positions.tobytes() + self.velocities.tobytes()).hexdigest()


@dataclass(frozen=True)
class Sensor:
    axes: tuple[int, ...] = (0, 1, 2)
    signs: tuple[int, ...] = (1, 1, 1)
    meters_per_unit: float = 1
    origin_m: tuple[float, ...] = (0, 0, 0)
    origin_tick: float = 0
    ticks_per_step: float = 1  # a whole number, or a power of two

    def read(self, world: Numbers, origin: tuple[float, ...] = (0, 0, 0)) -> Any:
        """Convert world coordinates to the sensor's, by the same steps for every row so that ties stay ties."""
        sensed = np.empty(world.shape)
        sensed[:, self.axes] = (world.astype(np.float64) - origin) / self.meters_per_unit * self.signs
        return sensed.tolist()


@dataclass(frozen=True)
class Asking:
    """One request about a recording: which rows are sent, through which sensor, in which JSON style."""

    recording: Recording
    query: int
    seen: Numbers  # in the order in which they are sent
    sensor: Sensor = field(default_factory=Sensor)
    # Each bit changes how the request is written, and none what it means.
    style: int = 0

    def question(self) -> Question:
        escaped, other_order = bool(self.style & 1), bool(self.style & 2)
        separators = (",", ":") if self.style & 4 else (", ", ": ")
        line = json.dumps(self._request(), ensure_ascii=escaped, sort_keys=other_order, separators=separators)
        return line, self.recording.review(self.query, self.seen)

    def _request(self) -> dict[str, Any]:
        recording, sensor = self.recording, self.sensor
        observed, expected, queried = (float if self.style & bit else int for bit in (8, 16, 32))
        positions, velocities = sensor.read(recording.positions, sensor.origin_m), sensor.read(recording.velocities)
        frames, steps = recording.frames.tolist(), recording.steps.tolist()
        observations = [
            {
                "frame": observed(frames[row]),
                "tick": sensor.origin_tick + steps[row] * sensor.ticks_per_step,
                "position": positions[row],
                "velocity": velocities[row],
            }
            for row in self.seen.tolist()
        ]
        names = ("position0_m", "velocity0_m_s", "gravity_m_s2")
        mapping = ("axes", "signs", "meters_per_unit", "origin_m")
        metadata = {
            "expected_frames": [
                expected(frame) for frame in (frames[1::2] + frames[::2] if self.style & 64 else frames)
            ],
            "world_from_sensor": {name: getattr(sensor, name) for name in mapping},
            "clock": {
                "origin_tick": sensor.origin_tick,
                "seconds_per_tick": recording.step_seconds / sensor.ticks_per_step,
            },
            "analytic": dict(zip(names, recording.analytic.tolist(), strict=True)),
        }
        source = {
            "simulator": {
                "sha256": recording.digest()[::-1],
                "scene": f"{recording.label} \u2028 caf\xe9 \U0001f916 }}",
            },
            "sha256": recording.digest(),
            "synthetic": True,
        }
        return {
            "op": "review",
            "query_frame": queried(frames[self.query]),
            "recording": {"source": source, "metadata": metadata, "observations": observations},
        }
