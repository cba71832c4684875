"""The observer's base image: from a registry or, where none answers, from Debian's packages."""

import shutil
import subprocess

from gradeproof.images.engine import Engine
from gradeproof.images.leftovers import scratch
from gradeproof.images.names import BOOTSTRAPPED, DEBIAN
from gradeproof.model.task import Say
from gradeproof.util.errors import HarnessError
from gradeproof.util.text import last_lines

BOOTSTRAP = [
    "mmdebstrap",
    "--variant=apt",
    "--include=python3,nodejs,strace,ca-certificates",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")),
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    # Copies of this machine's, which have no place in an image.
    '--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"',
    "bookworm",
]


def present_base(engine: Engine) -> str | None:
    return next((name for name in (DEBIAN, BOOTSTRAPPED) if engine.inspect(name)), None)


def obtain_base(engine: Engine, say: Say) -> str:
    if name := present_base(engine):
        return name
    try:
        say(f"pulling {DEBIAN}")
        engine.pull(DEBIAN)
    except HarnessError as error:
        if not shutil.which("mmdebstrap"):
            raise HarnessError(
                f"{error}\nRun `gradeproof doctor --fix` to install mmdebstrap, which makes a base without a "
                f"registry, or name a mirror with --base-image {DEBIAN}=IMAGE"
            ) from None
        say("no registry answers, so bootstrapping a base from Debian's packages (about a minute, once)")
        _bootstrap(engine)
        return BOOTSTRAPPED
    return DEBIAN


def _bootstrap(engine: Engine) -> None:
    with scratch() as folder:
        archive = folder / "base.tar"
        done = subprocess.run(
            [*BOOTSTRAP, archive], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise HarnessError(
                f"mmdebstrap could not make a base; name one with --base-image {DEBIAN}=IMAGE\n"
                + last_lines(done.stderr)
            )
        engine.import_archive(archive, BOOTSTRAPPED)
