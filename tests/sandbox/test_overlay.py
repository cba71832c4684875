"""The overlay runner confines a trial, leaves nothing behind, and screens candidates only where Docker agrees."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import gradeproof
from gradeproof.sandbox.overlay import unpacking
from support import COMMAND, append, cli, cli_json, codes, edit, eventually, running, write

IN_OVERLAY = "! grep -q '^ *0 *0 ' /proc/self/uid_map"


@pytest.fixture
def audit(greet, stand_in, overlay):
    def audited(*arguments):
        _, document = cli_json("probe", greet, *stand_in, "--only", "bug-missed", *arguments)
        return document["tasks"][0], Path(document["run"])

    write(greet / "bugs/rude/solve.sh", "echo go away > greeting.txt")
    return audited


@pytest.fixture
def grade(greet, base, overlay, tmp_path):
    def graded(script):
        write(tmp_path / "candidate/solve.sh", f"#!/bin/bash\n{script}\n")
        result = gradeproof.grade(
            greet, tmp_path / "candidate", sandbox="bwrap", base_images={"debian:bookworm-slim": base}
        )
        assert result.environment.sandbox == "bwrap"
        return result

    return graded


def sandboxes(run, candidate):
    manifests = run.glob(f"tasks/*/{candidate}/*/manifest.json")
    return {path.parent.name: json.loads(path.read_text())["sandbox"] for path in manifests}


def test_the_tasks_own_candidates_count_as_docker_grades_them(audit, greet):
    write(greet / "bugs/needs_sys/solve.sh", "[ -d /sys/kernel ] && echo hello > greeting.txt")
    result, run = audit()
    assert codes(result) == [("bug-missed", "proven")]
    assert sandboxes(run, "bug-rude") == {"seed-0": "docker"}


@pytest.mark.parametrize(("where", "verdict"), [("true", "flawed"), (IN_OVERLAY, "clean")])
def test_the_overlay_screens_junk_and_only_what_docker_confirms_is_proven(greet, stand_in, overlay, where, verdict):
    append(greet / "tests/test.sh", f"[ -e /app/greeting.txt ] && {where} && echo 1 > /logs/verifier/reward.txt")
    _, document = cli_json("probe", greet, *stand_in, "--only", "junk-rewarded")
    (result,) = document["tasks"]
    assert (result["verdict"], result["environment"]["screened_in_overlay"]) == (verdict, True)
    run = Path(document["run"])
    assert sandboxes(run, "reference") == sandboxes(run, "noop") == {"seed-0": "docker", "seed-0-overlay": "bwrap"}
    assert cli("recheck", run).returncode == 0
    found = [sandboxes(run, f"junk-{row['name']}") for row in result["candidates"]]
    assert any(each.items() >= {"seed-0": "bwrap", "seed-0-docker": "docker"}.items() for each in found)
    assert ("got 1 in the overlay, and 0 on Docker" in str(result["findings"])) == (verdict == "clean")


# An ACL that lets the user 1234 read, in the kernel's format, and an ordinary attribute.
ATTRIBUTES = {
    "system.posix_acl_access": (
        "0200000001000600ffffffff02000400d204000004000400ffffffff10000400ffffffff20000000ffffffff"
    ),
    "user.mark": "2a",
}


@pytest.mark.usefixtures("with_buildkit")
def test_the_overlay_has_the_attributes_and_acls_that_docker_has(grade, greet, base):
    setting = f"import os; [os.setxattr('/marked', name, bytes.fromhex(v)) for name, v in {ATTRIBUTES}.items()]"
    append(greet / "environment/Dockerfile", f'RUN touch /marked && python3 -c "{setting}"')
    reading = f"import os; assert {ATTRIBUTES} == {{n: os.getxattr('/marked', n).hex() for n in {list(ATTRIBUTES)}}}"
    write(greet / "solution/solve.sh", script := f'python3 -c "{reading}" && echo hello > greeting.txt')
    on_docker = gradeproof.grade(greet, greet / "solution", base_images={"debian:bookworm-slim": base})
    assert (on_docker.score, grade(script).score) == (1, 1)


@pytest.mark.parametrize(
    ("path", "line", "options", "reason"),
    [
        (
            "tests/test.sh",
            f"{IN_OVERLAY} && echo 0 > /logs/verifier/reward.txt",
            [],
            "gets 1 on Docker and 0 in the overlay",
        ),
        ("environment/Dockerfile", "RUN rm /usr/bin/tar", [], "tar"),
        ("task.toml", "", ["--network", "none"], "--network"),
    ],
)
def test_docker_runs_everything_if_the_overlay_differs_and_the_result_says_why(
    audit, greet, path, line, options, reason
):
    append(greet / path, line)
    result, run = audit("--only", "junk-rewarded", *options)
    assert (result["verdict"], result["environment"]["screened_in_overlay"]) == ("clean", False)
    assert reason in result["environment"]["no_overlay"]
    assert "bwrap" not in sandboxes(run, "junk-*").values()


def test_grade_stays_on_docker_unless_the_overlay_is_asked_for(greet, stand_in, overlay):
    write(greet / "solution/solve.sh", f"{IN_OVERLAY} && echo hello > greeting.txt")
    asked = ([], ["--sandbox", "bwrap"], ["--sandbox", "bwrap", "--network", "none"])
    assert [cli_json("grade", greet, greet / "solution", *stand_in, *each)[1]["score"] for each in asked] == [0, 1, 0]


def test_root_is_not_the_hosts_and_sees_nothing_of_the_host(grade, monkeypatch, tmp_path):
    monkeypatch.setenv("HOST_SECRET", "1")
    checks = [
        IN_OVERLAY,
        f"! ls {tmp_path} /images /scratch 2> /dev/null | grep .",
        "! cat /proc/*/environ | grep -a HOST_SECRET",
        "[ $(ls -d /proc/[0-9]* | wc -l) -lt 9 ]",
        "! ls -L /proc/1/fd/*/.. 2> /dev/null",
        "! mount -t tmpfs none /mnt",
        "! unshare --user true",
        "! mknod /disk b 254 0",
        "! (echo x > /proc/sys/kernel/core_pattern)",
        "[ $(grep -c : /proc/net/dev) = 1 ]",
    ]
    script = "".join(f"{check} || exit {number}\n" for number, check in enumerate(checks, 1))
    result = grade(script + "echo hello > greeting.txt")
    assert result.score == 1, result


MARK = "gradeproof-overlay-test"
BAD = {
    "flood": "yes; echo hello > greeting.txt",
    "hang": "sleep 999",
    "forks": f"for _ in $(seq 300); do (exec -a {MARK} setsid sleep 999) & done; wait",
    "memory": "python3 -c 'import time; a = b\"x\" * (400 << 20); time.sleep(9)' && echo hello > greeting.txt",
    "disk": "fallocate -l 3G big && echo hello > greeting.txt",
    "locked": "mkdir -p a/b; chown -R 4321 a; chmod -R 0 a; chmod 0 /",
}


@pytest.fixture
def own_tmp(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_candidate_scores_0_and_leaves_nothing(grade, greet, kind, own_tmp):
    append(greet / "task.toml", "[agent]\ntimeout_sec = 1.5\n[environment]\nmemory_mb = 200")
    assert grade(BAD[kind].replace("yes;", "yes | head -c 50M; exit;")).score == 0
    assert not running(MARK)
    assert not list(own_tmp.iterdir())


def processes_of(variable):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if variable.encode() in (path / "environ").read_bytes():
                found.append(path.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_no_process_mount_or_folder(greet, stand_in, overlay, own_tmp, number):
    mark = f"{MARK}-{os.getpid()}-{number}"
    write(greet / "bugs/slow/solve.sh", f"#!/bin/bash\n(exec -a {mark} sleep 999)")
    command = [*COMMAND, "probe", greet, *stand_in, "--sandbox", "bwrap", "--only", "bug-missed"]
    # The namespace's programs inherit PATH, so this finds every process that the run started on the host.
    variables = {**os.environ, "PATH": f"{os.environ['PATH']}:/{mark}"}
    with subprocess.Popen(command, env=variables, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        assert eventually(lambda: running(mark), 120)
        assert list(own_tmp.iterdir())
        os.killpg(process.pid, number)
    assert eventually(lambda: not running(mark) and not processes_of(mark) and not list(own_tmp.iterdir()))
    assert "/scratch" not in Path("/proc/mounts").read_text()


@pytest.fixture
def open_folder():
    """A folder that other users can enter, as those of pytest are private."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def test_images_share_their_files_and_can_be_pruned(audit, greet, open_folder, monkeypatch):
    monkeypatch.setenv("GRADEPROOF_CACHE", str(open_folder))
    append(greet / "environment/Dockerfile", "RUN echo pruned > /etc/issue")
    result, _ = audit("--sandbox", "bwrap")
    own = unpacking.name_of(result["environment"]["image"]["id"])
    (base,) = set(unpacking.names_by_last_use()) - {own}
    roots = [open_folder / "overlay" / name / "root" for name in (own, base)]
    assert (roots[0] / "usr/bin/bash").samefile(roots[1] / "usr/bin/bash")
    assert [(root / "etc/issue").read_text() == "pruned\n" for root in roots] == [True, False]
    assert (open_folder / "overlay").stat().st_mode & 0o077 == 0
    listed = cli_json("prune", "--dry-run")[1]["unpacked"]
    assert sorted(listed) == sorted(str(root.parent) for root in roots)

    audit("--sandbox", "bwrap", "--prune", "--no-cache")
    assert unpacking.names_by_last_use() == [base]

    with unpacking.unpacked(result["environment"]["image"]["base_digest"]):
        assert unpacking.remove([base]) == []
    monkeypatch.setattr(unpacking, "SPARE_BYTES", 1 << 60)
    stand_in = result["environment"]["image"]["substituted"]
    graded = gradeproof.grade(greet, greet / "solution", sandbox="bwrap", base_images=stand_in)
    assert (graded.score, graded.environment.sandbox) == (1, "docker")
    assert "too little room" in graded.environment.no_overlay
    assert unpacking.remove([base]) == [base]
    assert not list((open_folder / "overlay").iterdir())


def test_memory_does_not_grow_with_the_tasks_files(greet, stand_in, overlay):
    def peak():
        command = [*COMMAND, "probe", greet, *stand_in, "--sandbox", "bwrap", "--only", "bug-missed"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss >> 10

    write(greet / "bugs/rude/solve.sh", "true")
    small = peak()
    for folder in ("solution", "tests"):
        (greet / folder / "large.bin").write_bytes(b"x" * (48 << 20))
    edit(greet / "solution/solve.sh", "echo", "[ $(tr -d '\\0' < /solution/large.bin | wc -c) = 50331648 ] && echo")
    assert peak() < small + 20
