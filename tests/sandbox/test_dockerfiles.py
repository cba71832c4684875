"""A Dockerfile is read as BuildKit reads it, and built with BuildKit or refused with the reason."""

import uuid

import pytest

import gradeproof
from gradeproof.sandbox.images import dockerfile
from gradeproof.sandbox.images.engine import error_in
from gradeproof.sandbox.images.names import matching_names
from gradeproof.util.errors import HarnessError
from support import append, edit, eventually, running, write

pytestmark = pytest.mark.quick

DEBIAN = "debian:bookworm-slim"


@pytest.mark.parametrize(
    ("text", "images"),
    [
        ("FROM a:1 AS one\n# FROM b\nfrom ONE\nFROM scratch\nFROM c\nRUN echo c\n", ["a:1", "c"]),
        ('ARG TAG=1\nARG BASE="a:${TAG}" OTHER\nFROM ${BASE}\nARG BASE=z\nFROM $BASE\n', ["a:1", "a:1"]),
        ("ARG TAG\nFROM a:${TAG:-2}\n", ["a:2"]),
        ("FROM \\\n# why\n  --platform=$BUILDPLATFORM \\\n  a:1 AS a\n", ["a:1"]),
        ("# escape=`\nFROM `\n a:1\n", ["a:1"]),
        ("\ufeffFROM a:1\r\nRUN true\r\n", ["a:1"]),
        ("FROM a:1 AS for-arm64\nFROM for-${TARGETARCH}\n", ["a:1"]),
        (
            "FROM a:1\nCOPY --chown=1 --from=b:2 /b:2 /x\nCOPY --from=0 / /\nCOPY --from=z / /\nFROM a:1 AS z\n",
            ["a:1", "b:2", "a:1"],
        ),
        (
            "FROM a:1\nRUN --mount=from=b:2,dst=/b --mount=type=bind,from=c,dst=/c <<END\nFROM z\nEND\n",
            ["a:1", "b:2", "c"],
        ),
        ('FROM a:1\nRUN sqlite3 db "SELECT x \\\n  FROM orders \\\n  FROM users\\\n"\n', ["a:1"]),
        ("FROM a:1\nCOPY <<END /app.py\nfrom os import path\nFROM z\nEND\n", ["a:1"]),
    ],
)
def test_each_image_is_found_and_only_images_are_replaced(text, images):
    def found(text):
        return [use.image for use in dockerfile.uses(text, "linux/arm64")]

    assert found(text) == images
    new = {image: f"new/{image}" for image in (*images, "orders", "users", "z", "os")}
    rebased = dockerfile.rebased(text, new, "linux/arm64")
    assert found(rebased) == [new[image] for image in images]
    assert (rebased.count("new/"), rebased.count("\n")) == (len(images), text.count("\n"))


def test_a_syntax_error_names_its_line():
    with pytest.raises(HarnessError, match="line 2: unterminated heredoc"):
        dockerfile.uses("FROM a\nRUN <<END\ntrue\n")


def test_the_frontend_is_named_only_among_the_first_lines():
    text = "# check=skip=all\n# Syntax = docker/dockerfile:1\n# escape=`\nFROM a\n"
    assert dockerfile.frontend(text) == "docker/dockerfile:1"
    assert dockerfile.without_frontend(text) == "# check=skip=all\n# escape=`\nFROM a\n"
    assert dockerfile.frontend("# A comment\n# syntax=x\nFROM a\n") is None


def test_a_name_matches_without_its_digest_and_its_implied_parts():
    assert matching_names("docker.io/library/a") == ["a:latest"]
    assert matching_names("a:1@sha256:f") == ["a:1@sha256:f", "a@sha256:f", "a:1"]
    assert "host:5000/a:latest" not in matching_names("host:5000/a@sha256:f")


def test_an_error_is_seen_in_either_form():
    assert error_in({"errorDetail": {"message": "no space"}}) == error_in({"error": "no space"}) == "no space"
    assert error_in({"stream": "error"}) is None


@pytest.fixture(params=["legacy", "BuildKit"])
def builder(engine, request, monkeypatch):
    if request.param == "BuildKit":
        request.getfixturevalue("with_buildkit")
    else:
        monkeypatch.setattr("gradeproof.sandbox.images.buildkit.lacking", lambda *_: "there is none")


@pytest.fixture
def graded(greet, base):
    """Grade the reference, after adding lines to the Dockerfile, and a check that must hold before it solves."""

    def grade(lines, check="true", **options):
        append(greet / "environment/Dockerfile", f"ENV MARK={uuid.uuid4().hex}\n{lines}")
        edit(greet / "solution/solve.sh", "echo", f"{check} && echo")
        (result,) = gradeproof.probe(
            greet, only=["reference-fails"], base_images={DEBIAN: base}, prune=True, **options
        ).tasks
        return result.candidates[0].score if result.candidates else result.reason

    return grade


EARLY = """COPY --chmod=700 Dockerfile /copy
ARG TARGETARCH
RUN --mount=type=bind,source=Dockerfile,target=/m test -s /m && echo $TARGETARCH > /arch
"""
LATE = "COPY --link Dockerfile /copy\nRUN <<END\necho one > /lines\necho two >> /lines\nEND\n"


def test_buildkit_builds_mounts_modes_and_platform_arguments(with_buildkit, graded, greet):
    edit(greet / "environment/Dockerfile", "FROM", "# syntax=docker/dockerfile:1\nFROM --platform=$BUILDPLATFORM")
    assert graded(EARLY, "[ $(stat -c %a /copy) = 700 ] && grep -q 64 /arch") == 1


def test_a_heredoc_is_built_or_the_engine_is_named_as_too_old(with_buildkit, graded, engine):
    result = graded(LATE, "[ $(wc -l < /lines) = 2 ] && [ -s /copy ]")
    if int(engine.version().split(".")[0]) >= 23:
        assert result == 1
    else:
        assert "COPY --link on line" in result and "use Docker 23 or later" in result


def test_what_dockerignore_names_stays_out_even_if_it_is_the_dockerfile(builder, graded, greet):
    write(greet / "environment/.dockerignore", "Dockerfile\n.dockerignore\nanswer*\n")
    write(greet / "environment/ANSWER.txt", "")
    write(greet / "environment/answer.txt", "")
    assert graded("COPY . /context/", '[ "$(ls -A /context)" = ANSWER.txt ]') == 1


def test_a_dockerfiles_own_ignore_file_replaces_that_of_the_context(builder, graded, greet):
    write(greet / "environment/Dockerfile.dockerignore", "dropped\n")
    write(greet / "environment/.dockerignore", "kept\n")
    write(greet / "environment/kept", "")
    write(greet / "environment/dropped", "")
    assert graded("COPY . /context/", "[ -e /context/kept ] && [ ! -e /context/dropped ]") == 1


def test_a_failed_step_shows_its_output(with_buildkit, graded):
    reason = graded("RUN echo it $((40 + 2)) && false")
    assert "\nit 42" in reason and "exit code: 1" in reason


def test_a_build_that_takes_too_long_is_stopped(with_buildkit, graded, greet):
    append(greet / "task.toml", "[environment]\nbuild_timeout_sec = 3")
    assert "within 3 s" in graded("RUN sleep 98765")
    assert eventually(lambda: not running("98765"), 20)


@pytest.mark.parametrize(
    ("lines", "feature"),
    [("RUN <<END\nEND\n", "a heredoc"), ("ARG TARGETARCH", "TARGETARCH"), (EARLY, "COPY --chmod"), (LATE, "--link")],
)
def test_without_buildkit_nothing_is_built_wrongly(engine, graded, monkeypatch, tmp_path, lines, feature):
    monkeypatch.setenv("PATH", str(tmp_path))
    reason = graded(lines)
    assert feature in reason and "needs BuildKit" in reason and "buildx" in reason


def test_either_builder_gives_a_new_working_folder_to_the_current_user(builder, graded):
    lines = (
        "RUN useradd -g 100 app\nENV TOP=/made\nUSER app\nWORKDIR $TOP/a\nWORKDIR b\nWORKDIR /opt\nUSER 0\nWORKDIR /app"
    )
    assert graded(lines, '[ "$(stat -c %U:%g /made /made/a/b /opt | xargs)" = "app:100 app:100 root:0" ]') == 1


def test_a_stand_in_replaces_a_pinned_base_behind_an_argument(builder, graded, greet):
    pinned = f"docker.io/library/{DEBIAN}@sha256:{'0' * 64}"
    edit(greet / "environment/Dockerfile", f"FROM {DEBIAN}", f"\ufeffARG BASE={pinned}\nFROM \\\n  ${{BASE}}")
    assert graded(f"COPY --from={DEBIAN} /etc/debian_version /copied", "[ -s /copied ]") == 1
