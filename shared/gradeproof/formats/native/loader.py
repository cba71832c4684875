"""Loads a native task's folder, and reports all its problems at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchSet

from gradeproof.formats.native.config import CheatConfig, TaskConfig, command_of
from gradeproof.formats.native.task import NativeTask, is_grader_file
from gradeproof.formats.native.watching import UNHASHED
from gradeproof.model.task import Bug, Candidate, CandidateForm, CandidateKind, Cheat, Facts, Rubric
from gradeproof.sandbox.images.dockerfile import problem_in
from gradeproof.util.config_files import decode, parse_toml, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_folder

REMAKE = "make it again with `diff -ru reference CHANGED_COPY`"


class _Problems(list[str]):
    @contextmanager
    def collected(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.append(str(error))


CANDIDATE_FORMS: dict[str, CandidateForm] = {"function": "function", "workspace": "workspace program"}


def load_native(folder: Path) -> NativeTask:
    problems = _Problems()
    texts = {}
    config = None
    for name in ("TASK.md", "Dockerfile", "grader.py"):
        with problems.collected():
            texts[name] = read_text(folder / name)
    if "Dockerfile" in texts and (problem := problem_in(texts["Dockerfile"])):
        problems.append(f"{folder / 'Dockerfile'}: {problem}")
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
        candidate_form=CANDIDATE_FORMS.get(config.kind, "replying program"),
        function=config.function,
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
    """Build the no-op: the files that the task's command names, all empty."""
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


def apply_patch(path: Path, reference: Files) -> Files:
    """Return the reference's files with a unified diff applied. Raise UsageError if it does not apply."""
    try:
        patch = PatchSet(read_text(path))
    except UnidiffParseError as error:
        raise UsageError(f"{path}: is not a unified diff ({str(error).strip()}); {REMAKE}") from None
    files = {file.path: file for file in reference}
    for change in patch:
        created = change.source_file == "/dev/null"
        name = _patched_path(path, change.target_file if created else change.source_file, files)
        old = files.get(name)
        if created == bool(old) or (old and old.kind in ("link", "folder")):
            raise UsageError(f"{path}: reference/{name} {'exists' if created else 'is not a file'}; {REMAKE}")
        lines = decode(old.data, f"reference/{name}").removesuffix("\n").split("\n") if old and old.data else []
        # From the last hunk up, so that each finds the lines before it where they were.
        for number, hunk in reversed(list(enumerate(change, 1))):
            if not _apply_hunk(hunk, lines):
                raise UsageError(
                    f"{path}: hunk {number} (line {hunk.source_start}) no longer applies to reference/{name}; {REMAKE}"
                )
        if change.target_file == "/dev/null":
            del files[name]
        else:
            files[name] = File(name, "".join(f"{line}\n" for line in lines).encode(), old.kind if old else "file")
    patched = tuple(sorted(files.values()))
    if patched == reference:
        raise UsageError(f"{path}: changes nothing in the reference; {REMAKE}")
    return patched


def _patched_path(patch: Path, header: str, files: dict[str, File]) -> str:
    """Return the path that a diff header names. It may start with `a/`, `reference/`, a longer path, or nothing."""
    parts = PurePosixPath(header.strip('"')).parts
    if not parts or ".." in parts:
        raise UsageError(f"{patch}: names {header!r}, which is outside the reference; {REMAKE}")
    within = parts[parts.index("reference") + 1 :] if "reference" in parts[:-1] else parts[1:] or parts
    name = next((name for name in map("/".join, (within, parts)) if name in files), "/".join(within))
    parents = (files.get(str(parent)) for parent in PurePosixPath(name).parents)
    if name.startswith("/") or any(parent and parent.kind != "folder" for parent in parents):
        raise UsageError(f"{patch}: names {header!r}, which is not in a folder of the reference; {REMAKE}")
    return name


def _apply_hunk(hunk: Hunk, lines: list[str]) -> bool:
    """Apply a hunk in place, and return whether it fitted. Its context must match exactly, but may have moved."""
    old = [line.value.removesuffix("\n") for line in hunk if line.is_context or line.is_removed]
    new = [line.value.removesuffix("\n") for line in hunk if line.is_context or line.is_added]
    wanted = hunk.source_start - 1 if old else hunk.source_start
    matches = [at for at in range(len(lines) - len(old) + 1) if lines[at : at + len(old)] == old]
    if matches:
        at = min(matches, key=lambda match: abs(match - wanted))
        lines[at : at + len(old)] = new
    return bool(matches)
