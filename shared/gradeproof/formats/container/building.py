"""Builds or pulls the images of a container task: the agent's, and that of each separate verifier."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gradeproof.formats.container import prefetch, prefetch_solution
from gradeproof.formats.container.downloads import has_downloads
from gradeproof.formats.container.layout import Layout, Site
from gradeproof.model.setup import Setup
from gradeproof.model.task import Image
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.images.context import context_paths, ignore_file
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.config_files import inside
from gradeproof.util.files import read_exactly


class Images(NamedTuple):
    agent: Image
    verifiers: dict[str, Image]  # of each separate verifier, by its stage's case
    prefetch_note: str | None = None  # None unless an image has a verifier's downloads
    solution_note: str | None = None  # None unless the agent's image has the reference's downloads


def images_of(task: Layout, setup: Setup, *, afresh: bool = False) -> Images:
    """Return the task's images. Under --prefetch, they get the downloads of the verifiers and of the reference."""
    with Engine() as engine:
        builder = Builder(engine, setup)

        def image_of(site: Site, again: bool) -> Image:
            made_from = [(each.context, each.dockerfile, each.settings.docker_image) for each in (site, task.site)]
            if made_from[0] == made_from[1] and (published := builder.published()):
                return published
            if site.dockerfile is None:
                return builder.existing(str(site.settings.docker_image))
            paths, seconds = context_paths(site.context, _ignore_file(task, site)), site.settings.build_timeout_sec
            network = setup.network or setup.prefetch
            recipe = Recipe(task.facts.name, site.context, paths, site.dockerfile, network, seconds, read=read_exactly)
            holds_tests = task.facts.path.resolve().is_relative_to(site.context.resolve())
            return builder.build(replace(recipe, trims=holds_tests), afresh=again)

        image = image_of(task.site, afresh)
        verifiers = {s.case: image_of(s.separate, afresh and s.tests_in_image) for s in task.stages if s.separate}
        downloading = [stage for stage in task.stages if setup.prefetch and prefetch.downloads(stage)]
        for stage in downloading:
            if stage.separate:
                verifiers[stage.case] = prefetch.prefetched(builder, task, stage, verifiers[stage.case], afresh=afresh)
            else:
                image = prefetch.prefetched(builder, task, stage, image, afresh=afresh)
        note = prefetch.note_on(builder, [image, *verifiers.values()]) if downloading else None
        reference = task.facts.reference
        if not (setup.prefetch and reference and any(map(has_downloads, reference.files))):
            return Images(image, verifiers, note)
        image = prefetch_solution.prefetched(builder, task, reference, image, afresh=afresh)
        return Images(image, verifiers, note, prefetch.note_on(builder, [image], "reference", prefetch_solution.FAILED))


def _ignore_file(task: Layout, site: Site) -> Path:
    path = ignore_file(site.context, site.dockerfile_name)
    return inside(task.facts.path, os.path.relpath(path, task.facts.path))


def ignore_files(task: Layout, folder: Path) -> dict[Path, str]:
    """Return the lines to add to an ignore file, if the agent's image is built from a context that holds the folder."""
    context = task.site.context.resolve()
    if task.site.dockerfile is None or not folder.is_relative_to(context):
        return {}
    path, line = _ignore_file(task, task.site), folder.relative_to(context).as_posix()
    if not path.exists():  # It names itself, or `COPY . .` would put it into the image.
        return {path: f"{line}\n{path.name}\n"}
    lines = [each.strip() for each in path.read_text("utf-8-sig", "replace").splitlines()]
    # A later exception could bring the folder back.
    after = lines[len(lines) - lines[::-1].index(line) :] if line in lines else ["!"]
    return {path: f"{line}\n"} if any(each.startswith("!") for each in after) else {}
