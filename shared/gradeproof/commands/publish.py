"""The `publish` command: pushes the images of certified tasks. All checks come first, and the lock file last."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

from gradeproof.audit.certificate import certificates_in, current_certificate
from gradeproof.audit.runs.options import PublishOptions, RunOptions
from gradeproof.audit.runs.selection import selected_tasks, usual_folder
from gradeproof.audit.runs.settings import Configured
from gradeproof.formats.base import has
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.reports import Locked, PublishedImage, PublishReport, Refusal
from gradeproof.model.results import Certificate
from gradeproof.model.setup import Setup
from gradeproof.model.task import TaskRef
from gradeproof.publishing.layers import leaks_in
from gradeproof.publishing.lock import read_lock, record
from gradeproof.publishing.naming import Target, check_names, content_tag, labels_of, repository_of
from gradeproof.publishing.secrets import Secret, secrets_of
from gradeproof.sandbox.images import registry as remote
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.util.errors import UsageError

MOST_LEAKS = 5
USUAL_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def publish(
    *paths: str | Path,
    registry: str,
    tag: str | None = None,
    lock: str | Path = "gradeproof.lock",
    certificates: Sequence[str | Path] = (),
    dry_run: bool = False,
    **keywords: Unpack[PublishOptions],
) -> PublishReport:
    """Push the tasks' images and the observer image. If any task is refused, nothing is pushed.

    Raises UsageError for wrong arguments or an invalid task, and GradeproofError if Docker or the registry fails.
    """
    options = RunOptions.of(PublishOptions, keywords)
    check_names(registry := registry.rstrip("/"), tag)
    read_lock(Path(lock))
    refs = selected_tasks(paths or [usual_folder()], options)
    given = certificates_in(map(Path, certificates))
    with Engine() as engine:
        publisher = _Publisher(engine, options)
        refusals = [*publisher.gather(refs, registry, tag, given), *publisher.leaks()]
        if refusals := refusals or list(publisher.clashes()):
            return PublishReport(dry_run=dry_run, refusals=tuple(refusals))
        images = [publisher.send(target, dry_run=dry_run) for target in publisher.targets]
    if not dry_run:
        record(Path(lock), {t.name: _locked(t, str(i.digest)) for t, i in zip(publisher.targets, images, strict=True)})
    return PublishReport(dry_run=dry_run, lock=None if dry_run else str(lock), images=tuple(images))


def _locked(target: Target, digest: str) -> Locked:
    return Locked(
        repository=target.repository,
        tag=target.tag,
        digest=digest,
        reference=f"{target.repository}@{digest}",
        task_sha256=target.certificate.task_sha256 if target.certificate else None,
    )


class _Publisher:
    def __init__(self, engine: Engine, options: RunOptions) -> None:
        self._engine = engine
        self._progress = options.progress
        self._configured = Configured(options)
        self._secrets: dict[str, list[Secret]] = {}
        self._images: dict[str, str] = {}
        self._there: dict[str, str] = {}  # the digest that each reference has already
        self.targets: list[Target] = []

    def gather(
        self, refs: Sequence[TaskRef], registry: str, tag: str | None, given: Sequence[Certificate]
    ) -> Iterator[Refusal]:
        """Build each task's image and add it to `targets`. Yield a refusal for a task with no current certificate."""
        names = Counter([f"{registry}/{OBSERVER}", *(repository_of(registry, ref.path.name) for ref in refs)])
        observer, imageless = None, []
        for ref in refs:
            path, setup = ref.path, self._configured.for_task(ref)
            contents = contents_of(ref)
            task = load_task(ref)
            if not has(task, "build"):  # It must not stop a repository's other tasks from being published.
                imageless.append(f"{path} is a {task.facts.format} task, which has no image of its own to publish")
                continue
            if names[repository := repository_of(registry, name := task.facts.name)] > 1:
                raise UsageError(f"{path} and another image would both be {repository}; rename one folder")
            image = task.build(setup)
            observer = observer or setup.shared.get(OBSERVER)  # It is there if a task stands on it.
            self._images[name], self._secrets[name] = image.id, list(secrets_of(task, contents))
            if isinstance(certificate := current_certificate(contents.digest, image.id, given), str):
                yield Refusal(name=name, reason=f"{certificate}; run `gradeproof verify {path}`")
            else:
                self.targets.append(Target(name, image, repository, tag or content_tag(image), path, certificate))
        if imageless and len(imageless) == len(refs):
            raise UsageError(imageless[0])
        if observer:
            self.targets.insert(0, Target(OBSERVER, observer, f"{registry}/{OBSERVER}", tag or content_tag(observer)))

    def leaks(self) -> Iterator[Refusal]:
        """Yield a refusal for each image that holds a grader or a solution."""
        self._progress("looking through every layer")
        for name, found in leaks_in(self._engine, self._images, self._secrets).items():
            if found:
                advice = "Keep it out of the build: removing it in a later step is not enough"
                yield Refusal(name=name, reason="\n".join([*found[:MOST_LEAKS], advice]))

    def clashes(self) -> Iterator[Refusal]:
        """Yield a refusal for each tag that the registry has already, with other content."""
        for target in self.targets:
            if digest := remote.digest_of(self._engine, target.reference):
                self._there[target.reference] = digest
                if not self._engine.inspect(there := f"{target.repository}@{digest}"):
                    self._progress(f"pulling {target.reference}, to compare")
                    self._engine.pull(there)
                if self._content(there) != self._content(target.image.id):
                    reason = f"{target.reference} is there with other content, and a tag is never moved"
                    yield Refusal(name=target.name, reason=f"{reason}; give a new --tag")

    def send(self, target: Target, *, dry_run: bool) -> PublishedImage:
        names = {"name": target.name, "repository": target.repository, "tag": target.tag}
        if digest := self._there.get(target.reference):
            return PublishedImage(**names, digest=digest, state="already there")
        if dry_run:
            return PublishedImage(**names, digest=None, state="would be pushed")
        labels = labels_of(target, self._facts(target.image.id)["Created"])
        recipe = Recipe(target.name, Path(), (), f"FROM {target.image.name}\n", labels=labels)
        labelled = Builder(self._engine, Setup()).build(recipe)
        if self._content(labelled.id) != self._content(target.image.id):
            raise UsageError(f"the image of {target.name} changes when it is built on; remove its ONBUILD lines")
        self._progress(f"pushing {target.reference}")
        self._engine.tag(labelled.id, target.reference)
        return PublishedImage(**names, digest=remote.push(self._engine, target.reference), state="pushed")

    def _facts(self, image: str) -> dict[str, Any]:
        return self._engine.inspect(image) or {}

    def _content(self, image: str) -> object:
        """Return the parts of an image that can affect a trial, which leaves out its labels."""
        facts, keys = self._facts(image), ("Cmd", "Entrypoint", "User", "WorkingDir", "Volumes", "Healthcheck")
        # A builder adds its own PATH to an image that has none.
        variables = [each for each in facts["Config"].get("Env") or () if each != USUAL_PATH]
        return facts["RootFS"]["Layers"], variables, [facts["Config"].get(key) or None for key in keys]
