"""--prefetch records what the reference downloads, installs none of it, and replays it for every candidate."""

import functools
import http.server
import io
import os
import shutil
import subprocess
import tarfile
import threading
import uuid

import pytest

from gradeproof.formats.container.offline import offline
from gradeproof.formats.container.prefetch_solution import OWN_HOST
from gradeproof.formats.container.scripts import Ran
from gradeproof.util.paths import observer_source
from support import append, cli, cli_json, codes, write

SITE = "http://files.invalid"
CURL = """
#!/usr/bin/python3 -I
import sys, urllib.request
words = sys.argv[1:]
data = urllib.request.urlopen(next(word for word in words if "://" in word)).read()
open(words[words.index("-o") + 1], "wb").write(data)
"""


@pytest.fixture
def server(tmp_path):
    """Serves a folder, also as a proxy for SITE, and counts the requests."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.path = self.path.removeprefix(SITE).removeprefix(served.url)
            super().do_GET()

    write(tmp_path / "served/data.txt", "fetched\n")
    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as served:
        served.requests, served.url = 0, f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def store(tmp_path):
    folder = tmp_path / "store"
    write(folder / "env", observer_source("container/downloads_env.sh"))
    write(folder / "stand-in", observer_source("container/downloads_stand_in.sh")).chmod(0o755)
    for name in ("bin", "files", "git", "uv"):
        (folder / name).mkdir()
    (folder / "recording").touch()
    return folder


def close(store):
    subprocess.run(["bash", "-c", observer_source("container/downloads_store.sh"), "-", "close", store, OWN_HOST])


@pytest.fixture
def run(store, server):
    def output_of(command):
        (folder := store.with_name(uuid.uuid4().hex)).mkdir()
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "http_proxy": server.url}
        script = f". {store}/env; {command}"
        return subprocess.run(["bash", "-c", script], cwd=folder, env=variables, capture_output=True, text=True).stdout

    return output_of


@pytest.mark.parametrize(
    "command",
    [
        f"curl -fsSL {SITE}/data.txt",
        f"curl -LO {SITE}/data.txt && cat data.txt",
        f"sh -c 'curl --retry 2 -sSo a$$ {SITE}/data.txt?x=1 && cat a$$'",
        f"PATH=/usr/bin:/bin bash -c 'curl -s {SITE}/data.txt'",
        f"wget -qO- {SITE}/data.txt",
        f"wget -q -P a {SITE}/data.txt && cat a/data.txt",
        f"git clone -q {SITE}/r.git && cd r && git remote get-url origin | grep -qx {SITE}/r.git && cat data.txt",
    ],
)
def test_a_plain_download_is_replayed_with_no_request(command, run, store, server, tmp_path):
    if not shutil.which(program := next(each for each in ("curl", "wget", "git") if each in command)):
        pytest.skip(f"needs {program}")
    if program == "git":
        commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
        run(f"cd {tmp_path}/served && {commit} && mv .git r.git && git --git-dir r.git update-server-info")
    assert run(command) == "fetched\n" and server.requests
    close(store)
    server.requests = 0
    assert (run(command), server.requests) == ("fetched\n", 0)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_solutions_own_server_and_requests_that_are_not_plain_are_not_recorded(run, store, server):
    for arguments in (f"{server.url}/data.txt", f"-H 'A: b' {SITE}/data.txt"):
        assert run(f"curl -s {arguments}") == "fetched\n"
    assert run(f"curl -fs {SITE}/missing || echo failed") == "failed\n"
    close(store)
    assert not (store / "files").exists() and run("type -P curl").strip() == shutil.which("curl")


def test_uvs_builds_of_the_solution_are_not_kept(store):
    for kind, name in (("wheels-v5/pypi", "fetched"), ("sdists-v9/path", "own"), ("environments-v2", "script")):
        write(store / f"uv/archive-v0/{name}/a.py", "a")
        (store / "uv" / kind).mkdir(parents=True)
        (store / "uv" / kind / name).symlink_to(store / f"uv/archive-v0/{name}")
    close(store)
    kept = {path.name for path in store.rglob("*")}
    assert kept & {"fetched", "own", "script"} == {"fetched"} and (store / "uv/archive-v0/fetched/a.py").exists()


def test_the_verifiers_software_does_not_undo_the_solutions(tmp_path):
    site, status = "usr/lib/site-packages", "var/lib/dpkg/status"
    theirs = {
        status: "Package: base\n\nPackage: purged\n\nPackage: curl\n\n",
        "var/lib/dpkg/info/curl:amd64.list": "",
        f"{site}/a-1.dist-info/RECORD": "a/both.py,,\na/old.py,,\n",
        f"{site}/a/both.py": "1",
        f"{site}/a/old.py": "1",
        f"{site}/pytest.py": "real",
    }
    with tarfile.open(packed := tmp_path / "packed.tar", "w") as archive:
        for path, text in theirs.items():
            (member := tarfile.TarInfo(f"./{path}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    os.utime(packed, (1, 1))
    (tmp_path / "packed.tar.deleted").touch()
    own = {
        status: "Package: base\n\nPackage: nginx\n\n",
        f"{site}/a-2.dist-info/RECORD": "a/both.py,,\n",
        f"{site}/a/both.py": "2",
        f"{site}/pytest.py": "planted",
    }
    for path, text in own.items():
        write(tmp_path / path, text)
    script = observer_source("container/unpack_beside.sh")
    assert script.count("cd / ") == 1
    subprocess.run(["bash", "-c", script.replace("cd / ", f"cd {tmp_path} "), "-", packed], check=True)
    assert (tmp_path / status).read_text().split()[1::2] == ["base", "nginx", "curl"]
    found = {path.name: path.read_text().strip() for path in (tmp_path / site).rglob("*.py")}
    assert found == {"both.py": "2", "pytest.py": "real"} and not (tmp_path / site / "a-1.dist-info").exists()


def test_a_package_that_was_not_prefetched_is_not_the_graders_fault():
    solution = Ran(0, "No matching distribution found for a")
    line, details = offline("", Ran(1, "1 failed"), solution, has_network=False, replayed=True)
    assert (line, details.by_grader, details.certain) == (solution.output, False, False)


def test_a_reference_that_downloads_is_probed_offline(greet, stand_in, server, engine, bubblewrap):
    write(greet / "environment/curl", CURL).chmod(0o755)
    append(greet / "environment/Dockerfile", f"COPY curl /usr/bin/\nENV http_proxy={server.url}")
    write(greet / "tests/test.sh", "#!/bin/bash\ngrep -sc fetched /app/out | grep -c 1 > /logs/verifier/reward.txt")
    write(greet / "solution/solve.sh", f"#!/bin/bash\ncurl -o /app/out {SITE}/data.txt # {uuid.uuid4()}")
    flags = [*stand_in, "--prefetch", "host"]

    def probe(*more):
        only = [f"--only={code}" for code in ("reference-fails", "noop-rewarded", "answer-leak")]
        return cli_json("probe", greet, *flags, *only, *more)[1]["tasks"][0]

    for sandbox in ("docker", "bwrap"):
        result = probe("--sandbox", sandbox)
        assert (result["verdict"], codes(result), result["environment"]["solution_prefetch"]) == ("clean", [], "host")
    assert "fetched" in cli("shell", greet, *flags, "--", "sh", "-c", f"curl -o a {SITE}/data.txt; cat a").stdout
    assert server.requests == 1
    probe("--prune")
    # The server lacks this file, and the script hides that.
    write(greet / "solution/solve.sh", f"#!/bin/bash\ncurl -o /app/out {SITE}/other.txt 2> /dev/null; true")
    assert [level for _, level in codes(probe("--prune"))] == ["lead"]
