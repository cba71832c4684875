"""`publish`, against Debian's docker-registry on loopback."""

import base64
import gzip
import io
import json
import os
import shutil
import subprocess
import tarfile
import time
import uuid
import zipfile
from pathlib import Path

import pytest

import gradeproof
from gradeproof.audit import certificate as certificates
from gradeproof.documents.archives import unpacked
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_task
from gradeproof.model.setup import Setup
from gradeproof.publishing.layers import leaks_in
from gradeproof.publishing.lock import read_lock
from gradeproof.publishing.secrets import Index, secrets_of
from registries import forget, serving
from support import (
    COMMAND,
    ROOT,
    TASKS,
    append,
    cli,
    cli_json,
    commit,
    git,
    grades,
    loaded,
    write,
)

pytestmark = pytest.mark.long


@pytest.fixture
def registry(engine, tmp_path_factory, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with serving(engine, tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture(scope="module")
def certified(engine, bubblewrap, tmp_path_factory):
    """A task with a layer of its own, and the run that certified it."""
    home = tmp_path_factory.mktemp("certified")
    task = shutil.copytree(ROOT / "tests/tasks/double", home / "tasks/double")
    write(task / "environment/mark", uuid.uuid4().hex)
    append(task / "Dockerfile", "COPY environment/mark /mark")
    commit(home)
    git(home, "remote", "add", "origin", "https://me:secret@forge.example/me/tasks.git")
    report = gradeproof.verify(task, budget=0, out=tmp_path_factory.mktemp("run"))
    assert report.tasks[0].certificate
    return task, report.run


def test_published_with_a_password_deleted_and_pulled_it_grades_the_same(engine, certified, tmp_path, monkeypatch):
    (task, run), lock = certified, shutil.copy(ROOT / "tests/samples/gradeproof-1.lock", tmp_path / "gradeproof.lock")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    before, earlier = cli_json("probe", task)[1]["tasks"][0], read_lock(lock).images
    with serving(engine, tmp_path, "s3cret") as registry:
        options = ["--registry", f"{registry.host}/team", "--tag", "v1"]
        done = cli("publish", task, *options, "--certificates", run)
        assert done.returncode == 3 and f"docker login {registry.host}" in done.stderr
        write(
            tmp_path / "config.json",
            json.dumps({"auths": {registry.host: {"auth": base64.b64encode(b"me:s3cret").decode()}}}),
        )
        status, report = cli_json("publish", task, *options, "--certificates", run)
        assert (status, [image["state"] for image in report["images"]]) == (0, ["pushed", "pushed"])
        images = read_lock(lock).images
        assert images.keys() == {"gradeproof-observer", "double", *earlier} and images["greet"] == earlier["greet"]

        forget(engine, registry.host)
        for name in sorted(name for name in engine.names() if name.startswith("gradeproof-double:")):
            if engine.inspect(name)["RootFS"] == engine.inspect(before["environment"]["image"]["id"])["RootFS"]:
                labelled = engine.inspect(name)["Config"]["Labels"]
                assert not labelled or engine.remove(name)
        assert engine.inspect(images["double"].reference) is None
        done = cli("probe", task, "--image", images["double"].reference, "--json")
        after = json.loads(done.stdout)["tasks"][0]
        assert "pulling" in done.stderr and after["environment"]["image"]["name"] == images["double"].reference
        assert grades(after) == grades(before) and not after["cached"]
        labels = engine.inspect(images["double"].reference)["Config"]["Labels"]
        assert [labels[f"org.opencontainers.image.{key}"] for key in ("title", "version", "revision", "source")] == [
            "double",
            "v1",
            git(task, "rev-parse", "HEAD").strip(),
            "https://forge.example/me/tasks",
        ]

        again = gradeproof.publish(task, registry=f"{registry.host}/team", tag="v1", certificates=[run])
        assert {image.state for image in again.images} == {"already there"} and read_lock(lock).images == images

        other = shutil.copytree(task, tmp_path / "other/double")
        append(other / "Dockerfile", "ENV OTHER=1")
        gradeproof.verify(other, budget=0)  # Its certificate goes to the cache.
        kept, done = lock.read_bytes(), cli("publish", other, *options)
        assert done.returncode == 1 and "a tag is never moved; give a new --tag" in done.stdout
        assert lock.read_bytes() == kept
        assert (
            engine.api.inspect_distribution(f"{registry.host}/team/double:v1")["Descriptor"]["digest"]
            == images["double"].digest
        )


def test_a_dry_run_pushes_and_writes_nothing(registry, certified):
    report = gradeproof.publish(certified[0], registry=registry.host, certificates=[certified[1]], dry_run=True)
    assert [(image.state, image.tag[:4]) for image in report.images] == [("would be pushed", "sha-")] * 2
    assert (registry.repositories(), os.listdir()) == ([], [])


def test_a_registry_that_dies_during_the_push_gives_an_error_and_leaves_the_lock_file(registry, certified):
    lock = Path(shutil.copy(ROOT / "tests/samples/gradeproof-1.lock", "gradeproof.lock"))
    command = [*COMMAND, "publish", certified[0], "--registry", registry.host, "--certificates", certified[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (registry.folder / "docker").exists():
            time.sleep(0.005)
        registry.process.kill()
        output, errors = process.communicate()
    assert (process.returncode, output) == (
        3,
        "",
    ) and f"Check the registry at {registry.host}, and publish again" in errors
    assert "push" in errors.partition("error:")[2]
    assert lock.read_bytes() == (ROOT / "tests/samples/gradeproof-1.lock").read_bytes()


def test_a_certificate_holds_only_for_its_files_engine_and_image(certified, tmp_path, monkeypatch):
    task, given = shutil.copytree(certified[0], tmp_path / "double"), certificates.certificates_in([Path(certified[1])])

    def current(image_id=given[0].image_id):
        return certificates.current_certificate(contents_of(find_task(task)).digest, image_id, given)

    assert current() == given[0]
    assert "another image" in current("sha256:0")
    monkeypatch.setattr(certificates, "engine_digest", lambda: "another")
    assert "another build" in current()
    append(task / "grader.py", "# a remark")
    assert "no certificate" in current()


def test_one_task_without_a_certificate_stops_them_all(registry, certified, tmp_path):
    other = shutil.copytree(certified[0], tmp_path / "other")
    append(other / "grader.py", "# a remark")
    status, report = cli_json(
        "publish", certified[0], other, "--registry", registry.host, "--certificates", certified[1]
    )
    assert (status, [each["name"] for each in report["refusals"]], registry.repositories()) == (1, ["other"], [])
    assert "run `gradeproof verify" in report["refusals"][0]["reason"] and not Path("gradeproof.lock").exists()


def test_a_certified_image_is_refused_for_what_a_later_layer_removed(registry, bubblewrap, double):
    write(double / "environment/notes.txt", (double / "grader.py").read_text())
    append(double / "Dockerfile", "COPY environment /build\nRUN rm -r /build")
    assert gradeproof.verify(double, budget=0).tasks[0].certificate
    (refusal,) = gradeproof.publish(double, registry=registry.host).refusals
    assert "holds the grader (grader.py) as /build/notes.txt, though a later layer removes it" in refusal.reason
    assert registry.repositories() == []


def test_what_counts_as_a_leak_and_what_is_the_agents_to_have(engine, base, tmp_path):
    program = "".join(f"total_{n} = compute({n}, 'some value')\n" for n in range(10))
    buggy, data = program.replace("compute(3", "compute(-3"), "name,value\nalpha,1\nbeta,2\n"
    cases = {
        "input": ("COPY input.csv /app/", {"input.csv": data}, None),
        "to_be_fixed": ("COPY app.py /app/", {"app.py": buggy}, None),
        "solution": ("COPY app.py /app/", {"app.py": "# a copy\r\n" + program.replace("\n", "\r\n")}, "the reference"),
        "covered_up": ("COPY app.py /a/\nCOPY b /a/app.py", {"app.py": buggy, "b": ""}, "most of the reference"),
        "hidden_data": ("COPY input.csv /\nRUN rm /input.csv", {"input.csv": data}, "the grader (tests/input.csv)"),
        "bug": ("COPY x /", {"x": "echo 'a wrong greeting' > /app/out"}, "the bug wrong"),
        "history": ("RUN true || echo 'a wrong greeting' > /app/out", {}, "its history holds the bug wrong"),
    }
    images, secrets, setup = {}, {}, Setup(base_images={"debian:bookworm-slim": base})
    for name, (lines, files, _) in cases.items():
        folder = shutil.copytree(ROOT / "tests/tasks/greet", tmp_path / name)
        write(folder / "environment/Dockerfile", f"FROM debian:bookworm-slim\n{lines}\n")
        own = {"solution/app.py": program, "tests/input.csv": data, "bugs/wrong/solve.sh": cases["bug"][1]["x"]}
        for path, text in (own | {f"environment/{path}": text for path, text in files.items()}).items():
            write(folder / path, "").write_bytes(text.encode())
        task = loaded(folder)
        images[name], secrets[name] = task.build(setup).id, list(secrets_of(task, contents_of(find_task(folder))))
    for name, found in leaks_in(engine, images, secrets).items():
        assert (cases[name][2] in found[0]) if cases[name][2] else found == [], name


def test_a_copy_is_found_in_archives_and_in_gits_objects(double, tmp_path):
    index, code = Index(secrets_of(loaded(double), contents_of(find_task(double)))), (double / "grader.py").read_bytes()
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", code)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w:xz") as archive:
        archive.add(double / "grader.py", "b")
    write(tmp_path / "git/c", code.decode())
    commit(tmp_path / "git")
    blob = git(tmp_path / "git", "rev-parse", "HEAD:c").strip()
    files = [
        gzip.compress(zipped.getvalue()),
        tarred.getvalue(),
        (tmp_path / f"git/.git/objects/{blob[:2]}/{blob[2:]}").read_bytes(),
    ]
    git(tmp_path / "git", "gc", "-q")
    for data in (*files, next(tmp_path.glob("git/.git/objects/pack/*.pack")).read_bytes()):
        found = [secret.what for _, part in unpacked("/objects/x", data) for secret in index.copies_in(part)]
        assert found == ["the grader (grader.py)"]


@pytest.mark.parametrize("task", sorted(TASKS.iterdir()), ids=lambda path: path.name)
def test_no_built_in_task_gives_its_own_starter_or_prompt_away(task):
    hidden = loaded(task)
    index = Index(secrets_of(hidden, contents_of(find_task(task))))
    for file in hidden.recipe().files(""):
        assert not [
            s.what for s, whole in index.copies_in(file.data).items() if s.is_given_away(whole=whole, in_view=True)
        ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"registry": "team/tasks"}, "write it as HOST/PREFIX"),
        ({"registry": "http://127.0.0.1:1"}, "write it as HOST/PREFIX"),
        ({"tag": "a:b"}, "--tag a:b"),
        ({"lock": "broken"}, "is not JSON"),
        ({"lock": "later"}, "version"),
        ({"lock": "broken/below"}, "cannot write"),
        ({"certificates": ["."]}, "is not a run folder"),
    ],
)
def test_wrong_use_is_named_before_anything_is_done(double, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "broken", "<<<<<<< HEAD")
    write(tmp_path / "later", '{"version": 2, "images": {}}')
    with pytest.raises(gradeproof.UsageError, match=words):
        gradeproof.publish(double, **{"registry": "127.0.0.1:1", **options})
