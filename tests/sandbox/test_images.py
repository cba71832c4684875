import io
import os
import tarfile

import pytest

from gradeproof.sandbox.images import rootfs
from support import append, cli, cli_json, write


def test_build_names_the_base_and_its_digest_and_is_not_repeated(engine, base):
    status, document = cli_json("build", "durable_kv")
    image = document["tasks"][0]["image"]
    assert (status, image["base"], image["id"]) == (0, base, engine.inspect(image["name"])["Id"])
    assert image["base_digest"] in str(engine.inspect(base))
    assert "building" not in cli("build", "durable_kv").stderr


def test_the_build_context_holds_no_grader_solution_or_bug(engine, double):
    write(double / "starter/main.py", "")
    append(double / "Dockerfile", "COPY . /all\nRUN cd /all && find . -type f | sort | xargs echo holds && false")
    status, document = cli_json("build", double)
    assert status == 3
    assert "\nholds ./TASK.md ./starter/main.py\n" in document["tasks"][0]["reason"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs bubblewrap as another user")
def test_a_cache_that_bubblewrap_cannot_enter_is_named(engine, bubblewrap, double, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADEPROOF_CACHE", str(tmp_path / "cache"))
    done = cli("probe", double)
    assert done.returncode == 3
    assert "set GRADEPROOF_CACHE to another folder" in done.stdout


def test_an_image_without_the_supervisor_is_named(engine, double):
    append(double / "Dockerfile", "RUN rm -r /opt/gradeproof")
    status, grade = cli_json("grade", double, double / "reference", "--sandbox", "docker")
    assert (status, grade["score"]) == (3, None)
    assert "start its Dockerfile with FROM gradeproof-observer" in grade["reason"]


def test_without_an_engine_build_says_so(no_engine):
    done = cli("build", "durable_kv")
    assert done.returncode == 3
    assert "no Docker engine answers" in done.stdout


def test_unpacking_stays_inside_and_takes_only_what_anyone_may_read(tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, kind, mode, link in [
            ("out", tarfile.SYMTYPE, 0o777, str(tmp_path)),
            ("out/escaped", tarfile.REGTYPE, 0o644, ""),
            ("../escaped", tarfile.REGTYPE, 0o644, ""),
            (f"{tmp_path}/escaped", tarfile.REGTYPE, 0o644, ""),
            ("linked", tarfile.LNKTYPE, 0o644, __file__),
            ("device", tarfile.CHRTYPE, 0o666, ""),
            ("private", tarfile.DIRTYPE, 0o700, ""),
            ("private/answers", tarfile.REGTYPE, 0o644, ""),
            ("shadow", tarfile.REGTYPE, 0o640, ""),
            ("su", tarfile.REGTYPE, 0o4755, ""),
        ]:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.linkname = kind, mode, link
            tar.addfile(member)
    archive.seek(0)
    rootfs.extract(archive, tmp_path / "root")
    assert [path.name for path in tmp_path.iterdir()] == ["root"]
    assert sorted(path.name for path in (tmp_path / "root").iterdir()) == ["out", "su"]
    assert (tmp_path / "root/su").stat().st_mode & 0o7777 == 0o755
