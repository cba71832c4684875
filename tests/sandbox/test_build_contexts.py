"""A build context has the files that Docker would send, and none of gradeproof's own."""

import shutil

import pytest

import gradeproof
from gradeproof.audit.runs.folder import new_run
from gradeproof.formats.contents import contents_of
from gradeproof.formats.pins import keep_out_of_image
from gradeproof.formats.registry import find_task
from gradeproof.sandbox.images.context import context_paths, read_by
from gradeproof.sandbox.images.dockerfile import context_sources
from gradeproof.util.errors import UsageError
from support import ROOT, append, cli_json, edit, loaded, write

FILES = {"ANSWER.txt", "answer.txt", "Data/a", "data/a", "data/deep/b.py", "data/deep/keep", "a[1]", "!x", "#y"}


def sent(folder):
    return set(context_paths(folder, folder / ".dockerignore"))


@pytest.fixture
def shout(tmp_path):
    """A Terminal-Bench task, whose folder is its build context."""
    return shutil.copytree(ROOT / "tests/tasks/shout", tmp_path / "shout")


@pytest.mark.parametrize(
    ("lines", "dropped"),
    [
        ("answer*", {"answer.txt"}),
        ("/Data/", {"Data/a"}),
        ("**/deep", {"data/deep/b.py", "data/deep/keep"}),
        ("**.py\r\n#y", {"data/deep/b.py"}),
        ("data\n! **/keep", {"data/a", "data/deep/b.py"}),
        ("!data/a\ndata/**", {"data/a", "data/deep/b.py", "data/deep/keep"}),
        ("[^a-z]ata", {"Data/a"}),
        ("[!a]*", {"!x", "answer.txt", "a[1]"}),
        ("a\\[1\\]\n\\!x", {"a[1]", "!x"}),
        (".\n*.py\ndata/../?nswer.txt", {"answer.txt"}),
    ],
)
def test_patterns_are_matched_as_docker_matches_them(tmp_path, lines, dropped):
    for name in FILES:
        write(tmp_path / name, "")
    (tmp_path / ".dockerignore").write_text(lines)
    assert FILES - sent(tmp_path) == dropped
    assert "data/deep/keep" in dropped or {"data", "data/deep"} <= sent(tmp_path)


def test_a_malformed_pattern_is_refused_with_its_line(tmp_path):
    write(tmp_path / ".dockerignore", "a\n[b\n")
    with pytest.raises(UsageError, match=r"\.dockerignore: line 2"):
        sent(tmp_path)


@pytest.mark.parametrize("out", ["run", ".", "tests"])
def test_runs_and_pins_stay_out_and_the_users_files_beside_them_stay_in(shout, out):
    write(shout / "tests/summary.md", "mine")
    write(shout / "data/run.json", '{"version": 1, "id": "mine"}')
    write(shout / "data/results.json", "")
    before = sent(shout)
    write(shout / "gradeproof-pins/rulings.json", "{}")
    for _ in range(2):
        with new_run(shout / out) as run:
            write(run.path / "tasks/shout/reference/candidate/solve.sh", "the solution")
    assert sent(shout) == before


@pytest.mark.parametrize("out", ["run", ".", "tests"])
def test_a_run_within_the_task_does_not_change_its_hash(shout, out):
    before = contents_of(find_task(shout))
    with new_run(shout / out) as run:
        write(run.path / "tasks/shout/certificate.json", "{}")
    assert before.is_current() and contents_of(find_task(shout)).digest == before.digest
    append(shout / "tests/check.py", "# edited")
    assert contents_of(find_task(shout)).digest != before.digest


def test_a_run_within_the_task_does_not_put_its_solution_into_the_next_image(shout, base):
    append(shout / "Dockerfile", "COPY . /context")
    write(shout / ".dockerignore", "solution.sh\ntests\nrun-tests.sh\n")
    options = {"base_images": {"debian:bookworm-slim": base}, "only": ["answer-leak"], "out": shout / "run"}
    (first,) = gradeproof.probe(shout, **options).tasks
    (second,) = gradeproof.probe(shout, **options, cache=False).tasks
    assert (first.verdict, second.verdict) == ("clean", "clean")
    assert first.environment.image == second.environment.image


@pytest.mark.parametrize("name", ["Dockerfile", "build/agent.docker"])
def test_pins_are_added_once_to_the_ignore_file_that_docker_reads(shout, name):
    write(shout / name, (shout / "Dockerfile").read_text())
    edit(shout / "docker-compose.yaml", "Dockerfile", name)
    write(shout / ".dockerignore", "a")
    own = write(shout / f"{name}.dockerignore", "b")
    assert [keep_out_of_image(loaded(shout), shout / "gradeproof-pins") for _ in range(2)] == [[own], []]
    assert own.read_text() == "b\ngradeproof-pins\n"


@pytest.mark.parametrize(
    ("lines", "read"),
    [
        ("RUN true", set()),
        ("COPY ./data/deep/*.py /a/\nCOPY --from=other / /b", {"data", "data/deep", "data/deep/b.py"}),
        ('ADD ["/Data/", "answer.txt", "/a/"]\nCOPY <<END /b\nx\nEND', {"Data", "Data/a", "answer.txt"}),
        *((lines, None) for lines in ("COPY . /a", "COPY $A /a", "COPY a[1] /a", "COPY link /a", "ONBUILD COPY a /a")),
        ("RUN --mount=target=/a true", None),
    ],
)
def test_a_build_gets_only_what_its_dockerfile_may_read(tmp_path, lines, read):
    for name in FILES:
        write(tmp_path / name, "")
    (tmp_path / "link").symlink_to("data")
    paths, sources = sorted(sent(tmp_path)), context_sources(f"FROM a\n{lines}")
    assert set(paths if sources is None else read_by(sources, tmp_path, paths)) == (
        set(paths) if read is None else read
    )


def test_editing_a_terminal_bench_tasks_tests_builds_nothing_and_editing_its_data_does(shout, stand_in):
    def image():
        return cli_json("build", shout, *stand_in)[1]["tasks"][0]["image"]["name"]

    first = image()
    append(shout / "tests/check.py", "# edited")
    append(shout / "run-tests.sh", "# edited")
    assert image() == first
    append(shout / "words.txt", "vole")
    assert image() != first
