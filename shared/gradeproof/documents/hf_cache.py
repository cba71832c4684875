"""Finds the data sets in the user's Hugging Face cache, and the caches that Inspect keeps of them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gradeproof.util.errors import UsageError

SCHEME = "hf:"
CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "INSPECT_EVALS_CACHE_DIR")


def _folder(variable: str, usual: Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(os.environ.get(variable) or usual)))


def _folders() -> dict[str, Path]:
    """Return each cache by its usual place within $XDG_CACHE_HOME."""
    caches = _folder("XDG_CACHE_HOME", Path("~/.cache"))
    home = _folder("HF_HOME", caches / "huggingface")
    return {
        "huggingface/datasets": _folder("HF_DATASETS_CACHE", home / "datasets"),
        "huggingface/hub": _folder("HF_HUB_CACHE", home / "hub"),
        "inspect_ai/hf_datasets": caches / "inspect_ai/hf_datasets",
        "inspect_evals": _folder("INSPECT_EVALS_CACHE_DIR", caches / "inspect_evals"),
    }


def data_caches() -> Iterator[tuple[Path, str]]:
    """Yield each folder of cached data sets, with its usual place. Models and the token are not among them."""
    for place, folder in _folders().items():
        if place.endswith("hub"):
            yield from ((inner, f"{place}/{inner.name}") for inner in sorted(folder.glob("datasets--*")))
        elif folder.is_dir():
            yield folder, place


def rows_path(given: str | Path, base: Path = Path()) -> Path:
    """Return the real path of some rows. `hf:OWNER/NAME`, or `hf:OWNER/NAME/CONFIG`, is looked up in the cache."""
    if not (text := str(given)).startswith(SCHEME) or os.path.exists(base / given):
        return Path(os.path.realpath(base / given))
    if not (found := re.fullmatch(r"(\w[\w.-]*)(?:/(\w[\w.-]*))?(?:/(\w[\w./-]*))?", text.removeprefix(SCHEME))):
        raise UsageError(f"{text} names no data set; write it as hf:OWNER/NAME or hf:OWNER/NAME/CONFIG")
    names, inner, folders = list(filter(None, found.group(1, 2))), found[3] or "", _folders()
    # `datasets` writes a data set's own name in snake case.
    snake = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", names[-1]).lower()
    prepared = folders["huggingface/datasets"] / "___".join([*names[:-1], snake])
    configs = [prepared / inner] if inner else sorted(path for path in prepared.glob("*") if path.is_dir())
    if len(configs) > 1:
        raise UsageError(f"{text} has several configurations; name one, as in {text}/{configs[0].name}")
    snapshots = (folders["huggingface/hub"] / "--".join(["datasets", *names])).glob("snapshots/*")
    for versions in ([path for config in configs for path in config.glob("*/*")], [path / inner for path in snapshots]):
        if cached := [path for path in versions if path.is_dir() and not path.name.endswith(".incomplete")]:
            return max(cached, key=lambda path: path.stat().st_mtime)
    raise UsageError(f"{text} is not in the Hugging Face cache; load it once with `datasets`, or give a file")
