"""The options that say where a reward function's rows are, and which interpreter runs it."""

from pathlib import Path
from typing import NamedTuple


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

    def flags(self) -> list[str]:
        """Return these options as words of a command line."""
        given = ((name, value) for name, value in self._asdict().items() if value is not None)
        pairs = ((name, one) for name, value in given for one in (value if isinstance(value, tuple) else [value]))
        return [f"--{name.replace('_', '-')}={value}" for name, value in pairs]
