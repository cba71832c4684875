"""Chooses a task's sandbox back end and root file system."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.sandbox import bwrap, protocol
from gradeproof.sandbox.container import Docker
from gradeproof.sandbox.images import rootfs
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError, NoEngineError


def choose_environment(recipe: Recipe, setup: Setup) -> Environment:
    """Choose bubblewrap if it works, else Docker. Build the task's image if there is a Docker engine."""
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
    """Unpack an image into the cache, as a root file system for bubblewrap."""
    if closed := bwrap.out_of_reach(paths.made_cache()):
        raise HarnessError(
            f"root runs bubblewrap as nobody, who may not enter {closed}; set GRADEPROOF_CACHE to another folder"
        )
    rootfs.unpack(image_id, export, bwrap.MOUNT_POINTS, protocol.HOSTS)


def sandbox_for(environment: Environment, hidden: Sequence[Path] = ()) -> protocol.Sandbox:
    if environment.root == "in place":
        return bwrap.InPlace()
    if environment.image is None:
        return bwrap.Bubblewrap(None, hidden)
    if environment.sandbox == "docker":
        return Docker(environment.image.id)
    return bwrap.Bubblewrap(paths.rootfs(environment.image.id))
