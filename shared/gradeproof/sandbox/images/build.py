"""Builds images, tagging each with a hash of its build context so that nothing is built twice.

Native tasks start from the observer image: Debian with Python, strace and the supervisor that runs candidates.
"""

import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from filelock import FileLock

from gradeproof.model.setup import Say, Setup
from gradeproof.model.task import Image
from gradeproof.sandbox.images import buildkit, dockerfile
from gradeproof.sandbox.images.context import read_by
from gradeproof.sandbox.images.engine import Build, Engine
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.sandbox.images.names import BOOTSTRAPPED, BUILT, DEBIAN, OBSERVER, PLAIN, matching_names
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, digest, read_file, tar_of, walk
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


@dataclass(frozen=True)
class Recipe:
    """What to build an image from. The build context is exactly the Dockerfile and `paths`, within `folder`."""

    name: str
    folder: Path
    paths: Sequence[str]
    dockerfile: str
    network: str | None = None
    seconds: float = 3600
    labels: Mapping[str, str] = field(default_factory=dict)
    read: Callable[[Path, str], File] = read_file  # This one drops modes and times, so that an image is reproducible.
    trims: bool = False  # Leave out the paths that the Dockerfile cannot read, so that editing one builds nothing.

    def files(self, dockerfile: str) -> Iterator[File]:
        """Yield the build context, with this text as its Dockerfile."""
        yield File("Dockerfile", dockerfile.encode())
        if "Dockerfile" not in self.paths and ".dockerignore" not in self.paths:
            yield File(".dockerignore", b"Dockerfile\n.dockerignore\n")  # The legacy builder then copies neither.
        yield from (self.read(self.folder, path) for path in self.paths if path != "Dockerfile")


@dataclass(frozen=True)
class Builder:
    """Builds or pulls images on one engine, applying the user's --base-image substitutions."""

    engine: Engine
    setup: Setup

    def build(self, recipe: Recipe, *, afresh: bool = False) -> Image:
        """Return the recipe's image, after getting its bases and building it if the engine lacks it."""
        uses = dockerfile.uses(recipe.dockerfile, self.engine.platform())
        bases = {}
        for use in sorted(uses, key=lambda use: use.instruction.name == "FROM"):  # The last base is the image's own.
            bases[use.image] = self._base_image(use.image, use.platform)
        return self._build(self._trimmed(recipe, bases) if recipe.trims else recipe, bases, afresh=afresh)

    def _trimmed(self, recipe: Recipe, bases: Mapping[str, Image]) -> Recipe:
        configs = ((self.engine.inspect(base.id) or {}).get("Config") or {} for base in bases.values())
        sources = dockerfile.context_sources(recipe.dockerfile)
        if sources is None or any(config.get("OnBuild") for config in configs):  # A base's ONBUILD may copy anything.
            return recipe
        return replace(recipe, paths=read_by(sources, recipe.folder, recipe.paths))

    def published(self) -> Image | None:
        """Return the image that --image names in place of the task's own, or None without that option."""
        return self.existing(self.setup.image, "Check --image, and `docker login`") if self.setup.image else None

    def existing(self, reference: str, advice: str | None = None, platform: str | None = None) -> Image:
        """Return an image that gradeproof does not build, after pulling it if the engine lacks it."""
        stand_in = self._stand_in(reference)
        name = stand_in or reference
        if not self.engine.inspect(name):
            self.setup.progress(f"pulling {name}")
            try:
                self.engine.pull(name, platform)
            except HarnessError as error:
                advice = advice or f"Name a stand-in with --base-image {reference}=IMAGE"
                raise HarnessError(f"{error}\n{advice}") from None
        facts = self.engine.inspect(name) or {}
        digests = [entry.partition("@")[2] for entry in facts.get("RepoDigests") or []]
        return Image(
            name=name,
            id=facts["Id"],
            base=name,
            base_digest=digests[0] if digests else facts["Id"],
            substituted={reference: name} if stand_in else {},
        )

    def _stand_in(self, reference: str) -> str | None:
        """Return what --base-image gives for an image. `NAME:TAG` also stands for `NAME:TAG@DIGEST`."""
        given = {matching_names(old)[0]: new for old, new in self.setup.base_images.items()}
        return next((given[name] for name in matching_names(reference) if name in given), None)

    def _base_image(self, reference: str, platform: str | None) -> Image:
        if reference.removesuffix(":latest") == OBSERVER and not self._stand_in(reference):
            with FileLock(paths.made_cache() / "build.lock"):
                return self.observer()
        with _lock("base", matching_names(reference)[0]):
            return self.existing(reference, platform=platform)

    def observer(self) -> Image:
        if OBSERVER not in self.setup.shared:
            self.setup.shared[OBSERVER] = self._build_observer()
        image: Image = self.setup.shared[OBSERVER]
        return image

    def _build_observer(self) -> Image:
        folder = paths.bundled("observer")
        # The other programs of observer/ are sent when needed, so a change to one of them rebuilds no image.
        context = sorted(path for path in walk(folder) if path.split("/")[0] in ("Dockerfile", "supervisor"))
        recipe = Recipe("observer", folder, context, paths.observer_source("Dockerfile"))
        name = DEBIAN if self._stand_in(DEBIAN) else obtain_base(self.engine, self.setup.progress)
        base = self.existing(name)
        # The build may have to install packages, and an engine without a bridge gives builds no network.
        network = None if self.engine.has_bridge() else "host"
        image = self._build(replace(recipe, network=network), {DEBIAN: base}, afresh=False)
        # With this tag, a plain `docker build` of a task's Dockerfile works too.
        self.engine.tag(image.id, f"{OBSERVER}:latest")
        # An image on a bootstrapped base is out of date as soon as Debian's own image appears.
        absent = {} if base.name == DEBIAN or base.substituted else {DEBIAN: None}
        return image.model_copy(update={"stands_on": {**image.stands_on, **absent}})

    def _build(self, recipe: Recipe, bases: Mapping[str, Image], *, afresh: bool) -> Image:
        labels = [File(key, os.fsencode(text)) for key, text in recipe.labels.items()]
        # The legacy builder may once have made a wrong image of such a Dockerfile, under the tag without this mark.
        marks = [File("BuildKit")] if any(dockerfile.buildkit_features(recipe.dockerfile)) else []
        name = _tag(recipe.name, chain(recipe.files(self._for_legacy_builder(recipe, bases)), labels, marks))
        with _lock("build", name):  # Two builds of one image would give two ids.
            if afresh or not self.engine.inspect(name):
                self.setup.progress(f"building {name}")
                self._run_builder(Build(name, recipe.network, recipe.seconds, afresh, recipe.labels), recipe, bases)
        return self._described(name, bases)

    def extend(
        self,
        task: str,
        base: Image,
        key: Iterable[File],
        recipe: Callable[[], AbstractContextManager[Recipe]],
        *,
        afresh: bool,
    ) -> Image:
        """Return an image on `base` that is known by `key`. `recipe` is slow, and is called only to build the image.

        Its Dockerfile starts with `FROM base`.
        """
        name = _tag(task, chain([File(base.id)], key))
        with _lock("extend", name):
            if afresh or not self.engine.inspect(name):
                with recipe() as made:
                    self._run_builder(
                        Build(name, made.network, made.seconds, afresh, made.labels), made, {"base": base}
                    )
        return self._described(name, {"base": base})

    def _described(self, name: str, bases: Mapping[str, Image]) -> Image:
        built = self.existing(name)
        last = [built, *bases.values()][-1]
        return Image(
            name=name,
            id=built.id,
            base=last.base,
            base_digest=last.base_digest,
            substituted={old: new for image in bases.values() for old, new in image.substituted.items()},
            stands_on=dict(pair for image in bases.values() for pair in image.lineage.items()),
        )

    def _run_builder(self, wanted: Build, recipe: Recipe, bases: Mapping[str, Image]) -> None:
        """Build with BuildKit if there is one. Otherwise use the legacy builder, unless it would build wrongly."""
        engine = self.engine
        if not (no_buildkit := buildkit.lacking(engine, recipe.network)):
            names = {reference: self._local_name(image) for reference, image in bases.items()}
            text = dockerfile.rebased(buildkit.for_engine(engine, recipe.dockerfile), names, engine.platform())
            with tar_of(recipe.read(recipe.folder, path) for path in recipe.paths) as context:
                buildkit.build(engine, wanted, text, context)
        elif feature := next(dockerfile.buildkit_features(recipe.dockerfile), None):
            raise HarnessError(f"the Dockerfile has {feature.description}, which needs BuildKit, and {no_buildkit}")
        else:
            with tar_of(recipe.files(self._for_legacy_builder(recipe, bases))) as context:
                engine.build(wanted, context)

    def _for_legacy_builder(self, recipe: Recipe, bases: Mapping[str, Image]) -> str:
        """Return a Dockerfile that names its bases by id, and of which the legacy builder makes BuildKit's image."""
        ids = {reference: image.id for reference, image in bases.items()}
        users = {base: ((self.engine.inspect(base) or {}).get("Config") or {}).get("User") for base in ids.values()}
        return dockerfile.with_owned_workdirs(dockerfile.rebased(recipe.dockerfile, ids, self.engine.platform()), users)

    def _local_name(self, image: Image) -> str:
        """Return a name under which BuildKit finds an image in the engine. It takes an id for a registry's name."""
        digits = image.id.removeprefix("sha256:")
        if "@" not in image.name and not digits.startswith(image.name.removeprefix("sha256:")):
            return image.name
        self.engine.tag(image.id, name := f"gradeproof-pinned:{digits[:16]}")
        return name


def _tag(task: str, contents: Iterable[File]) -> str:
    return "-".join(["gradeproof", *re.findall("[a-z0-9]+", task.lower()[:100])]) + f":{digest(contents)[:16]}"


def _lock(kind: str, name: str) -> FileLock:
    """Return the lock for work on one image. There are 256 of a kind, so that lock files do not pile up."""
    return FileLock(paths.made_cache() / "locks" / f"{kind}-{zlib.crc32(os.fsencode(name)) % 256}")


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


def remove_built(images: Iterable[Image]) -> None:
    """Remove the images built for one task. Errors are ignored: the task's result matters more than disk space."""
    # An image with prefetched downloads stands on another of the same task.
    own = (name for i in images for name in reversed(i.lineage) if name.split(":")[0] == i.name.split(":")[0])
    if names := [name for name in own if BUILT.fullmatch(name) and not name.startswith(f"gradeproof-{PLAIN}:")]:
        with suppress(HarnessError), Engine() as engine:
            for name in dict.fromkeys(names):
                engine.remove(name)
