"""Chooses the back end and the root file system."""

import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from gradeproof.images import rootfs
from gradeproof.images.build import Builder, Recipe
from gradeproof.images.engine import Engine
from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.sandbox import bwrap, protocol
from gradeproof.sandbox.bwrap import SocketChannel
from gradeproof.sandbox.container import Docker
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError, NoEngineError


def choose_environment(recipe: Recipe, setup: Setup) -> Environment:
    """Bubblewrap where it works, and the task's image wherever an engine answers."""
    no_bwrap = "Docker was asked for" if setup.sandbox == "docker" else bwrap.unavailable_for(setup)
    if no_bwrap and setup.sandbox == "bwrap":
        raise HarnessError(no_bwrap)
    try:
        engine = Engine()
    except NoEngineError as error:
        if setup.image:
            raise HarnessError(f"--image needs a Docker engine, and {error}") from None
        if no_bwrap:
            raise HarnessError(f"there is no sandbox: {no_bwrap}, and {error}") from None
        if not bwrap.host_program("python3"):
            raise HarnessError(f"{error}; or run `gradeproof doctor --fix` for a system python3") from None
        return Environment(sandbox="bwrap", root="unpinned", reason=str(error))
    with engine:
        builder = Builder(engine, setup)
        image = builder.published() or builder.build(recipe)
        if no_bwrap:
            return Environment(sandbox="docker", image=image)
        if not paths.rootfs(image.id).is_dir():
            setup.progress(f"unpacking {image.name} for bubblewrap (once)")
        unpack(image.id, partial(engine.export, image.id))
        return Environment(sandbox="bwrap", image=image)


def unpack(image_id: str, export: Callable[[IO[bytes]], object]) -> None:
    if closed := bwrap.out_of_reach(paths.made_cache()):
        raise HarnessError(
            f"root runs bubblewrap as nobody, who may not enter {closed}; set GRADEPROOF_CACHE to another folder"
        )
    rootfs.unpack(image_id, export, bwrap.MOUNT_POINTS, protocol.HOSTS)


def sandbox_for(environment: Environment, hidden: Sequence[Path] = ()) -> protocol.Sandbox:
    if environment.root == "in place":
        return InPlace()
    if environment.image is None:
        return bwrap.Bubblewrap(None, hidden)
    if environment.sandbox == "docker":
        return Docker(environment.image.id)
    return bwrap.Bubblewrap(paths.rootfs(environment.image.id))


class InPlace:
    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        ours, theirs = socket.socketpair()
        command = [*protocol.SUPERVISOR[:-1], f"{protocol.FROM_OBSERVER}.server import main; main(in_place=True)"]
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=errors, env=protocol.ENVIRONMENT, cwd="/"
            ),
            ours,  # Closing it ends the supervisor.
        ):
            theirs.close()
            yield SocketChannel(ours, errors)
