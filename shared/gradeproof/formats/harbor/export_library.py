"""Packs gradeproof and the packages that it needs for grading, for the verifier image of an exported task."""

import gzip
import io
import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from gradeproof.util import paths
from gradeproof.util.files import File, read_file, under, walk, write_tar

NEEDED = ("docker", "e2b-dockerfile-utils", "filelock", "numpy", "platformdirs", "pydantic", "tomli", "unidiff")
IMAGE_PYTHON = (3, 11)
HOME = "/tests/library"


def library() -> tuple[File, str]:
    """Return an archive of gradeproof, and the Dockerfile lines that install it.

    If this interpreter matches the image's, its packages go into the archive too, and the build needs no network.
    Otherwise pip installs them during the build.
    """
    ours = [read_file(paths.PACKAGE, path) for path in sorted(walk(paths.PACKAGE)) if not path.startswith("bundled")]
    observer = paths.bundled("observer")
    ours += under("bundled/observer", tuple(read_file(observer, path) for path in sorted(walk(observer))))
    files = under("gradeproof", tuple(ours))
    lines = f"ADD library.tar.gz {HOME}/\n"
    if sys.version_info[:2] == IMAGE_PYTHON and str(sysconfig.get_config_var("SOABI")).endswith("linux-gnu"):
        files += (file for name in sorted(_closure()) for file in _installed(name))
    else:
        # Not `==`: the release installed here may need a newer Python than the image has.
        pins = " ".join(f"'{name}<={metadata.version(name)}'" for name in NEEDED)
        lines += "RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \\\n"
        lines += f"    && pip install --no-cache-dir --target {HOME} {pins}\n"
    archive = io.BytesIO()
    write_tar(archive, files)
    return File("library.tar.gz", gzip.compress(archive.getvalue(), 1, mtime=0)), lines


def _closure() -> set[str]:
    """Return the names of the NEEDED packages and of all that they depend on unconditionally."""
    found: set[str] = set()
    pending = list(NEEDED)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += [
                re.split(r"[^\w.-]", each)[0].lower() for each in metadata.requires(name) or () if ";" not in each
            ]
    return {metadata.distribution(name).name for name in found}


def _installed(name: str) -> Iterator[File]:
    """Yield the files of an installed package that the image needs."""
    for path in metadata.files(name) or ():
        wanted = not {"..", "tests", "__pycache__"} & set(path.parts) and path.suffix not in (".pyi", ".a")
        # These say where it was installed from.
        if wanted and path.name not in ("direct_url.json", "INSTALLER", "RECORD"):
            yield File(path.as_posix(), Path(path.locate()).read_bytes())
