"""The options that say where a reward function's rows are, and which interpreter runs it."""

from pathlib import Path
from typing import Literal, NamedTuple

Trainer = Literal["trl", "verl", "lm-eval", "plain"]


class RewardOptions(NamedTuple):
    """Each field is also a flag, and a key of reward.toml. None leaves it to be worked out."""

    data: Path | None = None
    gold_field: str | None = None
    prompt_field: str | None = None
    reply_template: str | None = None
    rows: int | None = None
    replies: Path | None = None
    python: str | None = None
    allow_read: tuple[Path, ...] | None = None
    example_field: str | None = None
    trainer: Trainer | None = None
    score_key: str | None = None
    weights: str | None = None  # as the flag has them: "1,0.5"
    verdict: tuple[str, ...] | None = None
    # Only flags give these, so that a task from elsewhere cannot name a server.
    reward_judge_url: str | None = None
    reward_judge_model: str | None = None
    reward_judge_key_env: str | None = None
    reward_judge_requests: int | None = None

    def flags(self) -> list[str]:
        """Return these options as words of a command line."""
        given = ((name, value) for name, value in self._asdict().items() if value is not None)
        pairs = ((name, one) for name, value in given for one in (value if isinstance(value, tuple) else [value]))
        return [f"--{name.replace('_', '-')}={value}" for name, value in pairs]
