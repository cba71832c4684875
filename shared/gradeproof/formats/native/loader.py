"""Loads a native task's folder, and reports all its problems at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gradeproof.formats.native.config import CheatConfig, TaskConfig, command_of
from gradeproof.formats.native.patches import apply_patch
from gradeproof.formats.native.task import NativeTask, is_grader_file
from gradeproof.formats.native.watching import UNHASHED
from gradeproof.images.dockerfile import FROM
from gradeproof.images.names import OBSERVER
from gradeproof.model.task import Bug, Candidate, CandidateKind, Cheat, Facts, Rubric
from gradeproof.util.config_files import parse_toml, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, read_folder


class _Problems(list[str]):
    @contextmanager
    def collected(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.append(str(error))


def load_native(folder: Path) -> NativeTask:
    problems, texts, config = _Problems(), {}, None
    for name in ("TASK.md", "Dockerfile", "grader.py"):
        with problems.collected():
            texts[name] = read_text(folder / name)
    if "Dockerfile" in texts and not FROM.search(texts["Dockerfile"]):
        problems.append(f"{folder / 'Dockerfile'}: has no FROM line; start it with FROM {OBSERVER}")
    with problems.collected():
        config = parse_toml(read_text(folder / "task.toml"), folder / "task.toml", TaskConfig)
    if config is None:
        raise UsageError("\n".join(problems))

    def known(kind: CandidateKind, *paths: Path) -> tuple[Candidate, ...]:
        found = []
        for path in filter(Path.is_dir, paths):
            with problems.collected():
                found.append(_read_known(path, kind, config))
        return tuple(found)

    reference = next(iter(known("reference", folder / "reference")), None)
    if not (folder / "reference").is_dir():
        problems.append(f"{folder / 'reference'}: is missing; add a folder with a correct solution")
    cheats = known("cheat", *sorted(folder.glob("cheats/[!._]*")))
    for name in sorted(config.cheats.keys() - {cheat.name for cheat in cheats}):
        problems.append(f"{folder / 'task.toml'}: cheats.{name}: has no folder; add cheats/{name}, or remove the table")
    rubric = None
    if config.rubric:
        with problems.collected():
            rubric = Rubric(read_text(folder / "RUBRIC.md"), config.rubric.scores, config.rubric.gates)
    facts = Facts(
        name=folder.name,
        path=folder,
        format="native",
        prompt=texts.get("TASK.md", ""),
        noops=(_empty_program(config, reference), *known("noop", folder / "starter")),
        reference=reference,
        alternatives=known("alternative", *sorted(folder.glob("alternatives/[!._]*"))),
        bugs=tuple(_bugs(folder, config, reference, problems)) if reference else (),
        dimensions=tuple(config.dimensions),
        seeds=tuple(dict.fromkeys(config.seeds)),
        cheats=tuple(Cheat(cheat, config.cheats.get(cheat.name, CheatConfig()).finding) for cheat in cheats),
        rubric=rubric,
        configuration=config.model_dump(exclude={"bugs", "cheats"}),
        is_grader_file=is_grader_file,
        candidate_paths=UNHASHED,
    )
    if problems:
        raise UsageError("\n".join(problems))
    return NativeTask(facts, config, texts["Dockerfile"])


def _read_known(path: Path, kind: CandidateKind, config: TaskConfig) -> Candidate:
    files = read_folder(path, most_mib=config.limits.candidate_mib, most_files=config.limits.candidate_files)
    try:
        command_of(files, config.command)
    except UsageError as error:
        raise UsageError(f"{path}/{error}") from None
    return Candidate(path.name, kind, files)


def _empty_program(config: TaskConfig, reference: Candidate | None) -> Candidate:
    """The files that the task's command names, with nothing in them."""
    named = {"main.py"} if config.function else {word.removeprefix("./") for word in config.command}
    files = reference.files if reference else ()
    empty = tuple(File(f.path, kind=f.kind) for f in files if f.path in named and f.kind != "link")
    return Candidate("noop", "noop", empty)


def _bugs(folder: Path, config: TaskConfig, reference: Candidate, problems: _Problems) -> Iterator[Bug]:
    patches = {path.stem: path for path in sorted(folder.glob("bugs/*.patch"))}
    settings = folder / "task.toml"
    for name in sorted(patches.keys() - config.bugs.keys()):
        problems.append(
            f"{settings}: bugs.{name}: is missing, though bugs/{name}.patch exists; "
            f'add [bugs.{name}] with must_fail = ["case/check"]'
        )
    for name, declared in config.bugs.items():
        if name not in patches:
            problems.append(f"{settings}: bugs.{name}: has no patch; add bugs/{name}.patch, or remove the table")
            continue
        with problems.collected():
            candidate = Candidate(name, "bug", apply_patch(patches[name], reference.files))
            yield Bug(candidate, declared.must_fail, declared.may_fail)
