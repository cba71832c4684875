"""Gets the Debian base of the observer image: pulled from a registry, or else built locally with mmdebstrap."""

import shutil
import subprocess

from gradeproof.images.engine import Engine
from gradeproof.images.leftovers import scratch
from gradeproof.images.names import BOOTSTRAPPED, DEBIAN
from gradeproof.model.setup import Say
from gradeproof.util.errors import HarnessError
from gradeproof.util.text import last_lines

BOOTSTRAP = [
    "mmdebstrap",
    "--variant=apt",
    "--include=python3,nodejs,strace,ca-certificates",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")),
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    # mmdebstrap copies these two files from the host, and they do not belong in an image.
    '--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"',
    "bookworm",
]


def present_base(engine: Engine) -> str | None:
    return next((name for name in (DEBIAN, BOOTSTRAPPED) if engine.inspect(name)), None)


def obtain_base(engine: Engine, say: Say) -> str:
    """Return the name of a base image in the engine, after pulling or bootstrapping one if there is none."""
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
        done = subprocess.run([*BOOTSTRAP, archive], stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            log = last_lines(done.stderr)
            raise HarnessError(f"mmdebstrap could not make a base; name one with --base-image {DEBIAN}=IMAGE\n{log}")
        engine.import_archive(archive, BOOTSTRAPPED)
