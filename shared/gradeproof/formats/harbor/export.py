"""Converts a native task into the files of a Harbor task with a separate verifier."""

from pathlib import Path

from gradeproof.formats.base import Task
from gradeproof.formats.harbor.export_library import HOME, library
from gradeproof.formats.native.task import BUILD_CONTEXT, NativeTask
from gradeproof.sandbox.images import dockerfile
from gradeproof.sandbox.images.names import DEBIAN, OBSERVER
from gradeproof.sandbox.protocol import NOBODY, OBSERVER_HOME, WRITABLE
from gradeproof.util import paths
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_file, under, walk

SETTINGS = """\
schema_version = "1.4"
artifacts = ["/app"]

[metadata]
exported_by = "gradeproof"

[agent]
timeout_sec = 3600

[verifier]
environment_mode = "separate"
timeout_sec = {seconds:.0f}
"""
HAND_IN = "\n## Handing it in\n\nThe program's folder is `/app`. Only what is in it is graded, in another container.\n"
COMPOSE = "services:\n  main:\n    network_mode: none\n    init: true\n    stop_grace_period: 1s\n"
SOLVE = "#!/bin/bash\nmkdir -p /app && find /app -mindepth 1 -delete && cp -R /solution/program/. /app/\n"
TEST = f"""\
#!/bin/bash
exec python3 -I -c 'import sys; sys.path.insert(0, "{HOME}")
from gradeproof.commands.harbor_verifier import main; main()'
"""
VERIFIER = f"""
USER root
# The candidate's user owns its five folders, and can write nowhere else.
RUN find / -xdev -type d -perm -0002 -exec chmod o-w {{}} + \\
    && mkdir -p {" ".join(WRITABLE[:-1])} && chown {NOBODY}:{NOBODY} {" ".join(WRITABLE[:-1])} \\
    && touch {OBSERVER_HOME}/in-place
COPY test.sh /tests/
COPY task /tests/task
{{library}}RUN python3 -m compileall -q {HOME} && chmod 700 /tests
WORKDIR /
"""


def exportable(task: Task) -> NativeTask:
    if not isinstance(task, NativeTask):
        raise UsageError(f"{task.facts.name} is a {task.facts.format} task; only a native one can be exported")
    if task.config.kind == "workspace" or task.config.policy:
        raise UsageError(
            f"{task.facts.name} cannot be exported: it grades what happens in a workspace, round by round or under "
            "the tracer, and Harbor's separate verifier sees only the files that are left"
        )
    return task


def harbor_files(task: NativeTask, base: str) -> list[File]:
    folder, observer = task.facts.path, paths.bundled("observer")
    context = [*_read(folder, BUILD_CONTEXT), *_read(observer, ("supervisor",))]
    first = dockerfile.rebased((observer / "Dockerfile").read_text("utf-8"), {DEBIAN: f"{base} AS {OBSERVER}"})
    image = f"{first}\n{dockerfile.rebased(task.dockerfile, {f'{OBSERVER}:latest': OBSERVER})}"
    starter = "COPY starter/ /app/\n" if (folder / "starter").is_dir() else ""
    archive, installing = library()
    seconds = len(task.facts.seeds) * (task.config.limits.trial_seconds + 10 * task.config.grader_seconds) + 60
    own = tuple(read_file(folder, path) for path in sorted(walk(folder)))
    texts = {
        "task.toml": SETTINGS.format(seconds=seconds),
        "instruction.md": task.facts.prompt + HAND_IN,
        "environment/Dockerfile": f"{image}\n{starter}WORKDIR /app\n",
        "tests/Dockerfile": image + VERIFIER.replace("{library}", installing),
        "tests/docker-compose.yaml": COMPOSE,
    }
    return [
        *under("environment", tuple(context)),
        *under("tests", (*context, archive, *under("task", own), File("test.sh", TEST.encode(), "executable"))),
        *under("solution", (File("solve.sh", SOLVE.encode(), "executable"), *under("program", task.reference.files))),
        *(File(path, text.encode()) for path, text in texts.items()),
    ]


def _read(folder: Path, names: tuple[str, ...]) -> Files:
    return tuple(read_file(folder, path) for path in sorted(walk(folder)) if path.split("/")[0] in names)
