"""--prefetch runs a verifier's downloads once, keeps nothing of the grading, and lets the probes run offline."""

import http.server
import threading
import uuid

import pytest

from gradeproof.formats.container.offline import offline
from gradeproof.formats.container.prefetch import fetched_by_pip
from gradeproof.formats.container.prefetch_layer import is_software
from gradeproof.formats.container.scripts import Ran
from support import append, cli, cli_json, codes, reproduced, write

CURL = """
#!/usr/bin/python3 -I
import sys, urllib.request
print(urllib.request.urlopen(sys.argv[-1]).read().decode())
"""
INSTALLER = b"""
mkdir -p ~/.local/bin; printf '#!/bin/sh\ngrep -qx "$1" "$2"\n' > ~/.local/bin/has-line; chmod +x ~/.local/bin/has-line
rm /opt/old-version; echo packaged:x:998: >> /etc/group
"""
TEST = """
#!/bin/bash
set -euo pipefail
site={site}
curl -LsSf http://127.0.0.1:{port}/$site/install.sh | sh
cp /tests/expected.txt /opt/copied; cp -p /tests/expected.txt /opt/copied-with-its-time
echo $((6 * 7)) > /opt/computed
[ -e /opt/guarded ] || echo 'the answer is in this line' > /opt/guarded
touch /app/left /tmp/left
[ -e /app/out ] && [ -e /opt/old-version ] && rm /app/out
if ~/.local/bin/has-line "$(cat /tests/expected.txt)" /app/out; then reward=1; else reward=0; fi
echo $reward > /logs/verifier/reward.txt
"""
# The reference solves the task only if it finds nothing of the grading.
SOLVE = """
#!/bin/bash
! tar -tvf /var/lib/gradeproof-verifier.tar | awk '$3 > 0' | grep -E ' ./(opt|app|tmp|tests|logs)/' &&
! find /opt /app /tmp /tests /logs/verifier -type f -size +0 -o -name left | grep -vE 'gradeproof|old-version' &&
  echo secret > /app/out
"""


@pytest.fixture
def server():
    """Serves an installer, and counts the requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(200 if served.is_up else 503)
            self.end_headers()
            self.wfile.write(INSTALLER)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.is_up = 0, True
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def probe(greet, stand_in, server):
    write(greet / "environment/curl", CURL).chmod(0o755)
    append(greet / "environment/Dockerfile", "COPY curl /usr/bin/\nRUN echo 1 > /opt/old-version")
    write(greet / "tests/test.sh", TEST.format(port=server.server_port, site=uuid.uuid4().hex))
    write(greet / "tests/expected.txt", "secret\n")
    write(greet / "solution/solve.sh", SOLVE)

    def probed(*arguments):
        only = ["--only", "reference-fails", "--only", "noop-rewarded"]
        (result,) = cli_json("probe", greet, *stand_in, *only, *arguments)[1]["tasks"]
        assert result["environment"], result["reason"]
        return result

    return probed


def test_a_verifier_that_downloads_is_probed_offline_on_both_back_ends(probe, server, greet, engine, bubblewrap):
    assert probe()["verdict"] != "clean" and server.requests == 0
    result = probe("--prefetch", "host", "--sandbox", "docker")
    environment = result["environment"]
    assert (result["verdict"], environment["prefetch"], environment["network"]) == ("clean", "host", None)
    assert environment["notes"] == ["its verifier's downloads were fetched beforehand (--prefetch host)"]
    assert probe("--prefetch", "host", "--sandbox", "docker")["cached"]
    assert probe("--sandbox", "docker")["verdict"] != "clean"

    write(greet / "tests/expected.txt", "other\n")
    result = probe("--prefetch", "host", "--sandbox", "bwrap")
    assert (codes(result), result["environment"]["sandbox"]) == ([("reference-fails", "lead")], "bwrap")
    assert reproduced(result["findings"][0])["score"] == 0
    assert server.requests == 1

    probe("--prefetch", "host", "--prune")
    own = [name for name in (environment["image"]["name"], *environment["image"]["stands_on"]) if "greet" in name]
    assert len(own) == 2 and not any(map(engine.inspect, own))


def test_a_solution_cannot_use_what_only_the_verifier_installs(probe, greet, back_end):
    write(greet / "solution/solve.sh", "echo a > a && ~/.local/bin/has-line a a && echo secret > /app/out")
    assert probe("--prefetch", "host", "--sandbox", back_end)["candidates"][0]["score"] == 0
    write(greet / "solution/solve.sh", "groupadd own && echo secret > /app/out")
    append(greet / "tests/test.sh", "grep -q ^own: /etc/group || echo 0 > /logs/verifier/reward.txt")
    assert probe("--prefetch", "host", "--sandbox", back_end, "--prune")["candidates"][0]["score"] == 1


def test_a_separate_verifiers_downloads_stay_out_of_the_agents_image(probe, greet):
    write(greet / "task.toml", 'artifacts = ["/app/out"]\n[verifier]\nenvironment_mode = "separate"')
    write(greet / "solution/solve.sh", "[ -e ~/.local/bin/has-line ] || echo secret > /app/out")
    assert probe("--prefetch", "host", "--prune")["verdict"] == "clean"


def test_a_download_that_failed_accuses_nobody_and_can_be_repeated(probe, server, greet, stand_in):
    server.is_up = False
    result = probe("--prefetch", "host")
    assert codes(result) == [("needs-network", "lead")] and "--no-cache" in result["findings"][0]["fix"]
    server.is_up = True
    assert cli("build", greet, *stand_in, "--prefetch", "host", "--no-cache").returncode == 0
    assert probe("--prefetch", "host", "--prune")["verdict"] == "clean"


def test_it_cannot_be_combined_with_a_network_for_trials(greet):
    done = cli("probe", greet, "--prefetch", "host", "--network", "host")
    assert (done.returncode, "give one" in done.stderr) == (2, True)


@pytest.mark.parametrize(("output", "certain"), [("", True), ("1 failed", False)])
@pytest.mark.parametrize("missed", ["No matching distribution found for pytest", "curl: (6) Could not resolve host"])
def test_a_download_that_was_not_prefetched_is_named(missed, output, certain):
    arguments = "pip install pytest", Ran(1, f"{missed}\n{output}"), Ran(0, "")
    line, details = offline(*arguments, has_network=False, prefetched=True)
    assert (line, details.certain, "--network" in details.fix) == (missed, certain, True)


def test_only_software_outside_the_working_folder_is_kept():
    assert is_software("/usr/bin/curl", "/") and is_software("/root/.cache/uv/archive-v0/a", "/root")
    for path in ("/usr/src/app/a.py", "/tests/a", "/logs/verifier/reward.txt", "/root/.cache/uv/sdists-v9/path/a"):
        assert not is_software(path, "/usr/src/app")


def test_wheels_are_kept_for_what_pip_fetched_and_not_for_the_project_itself():
    log = """
        Downloading a_b-1.0.post1-py3-none-any.whl (3 kB)
        Using cached https://example.invalid/c-d-2.1.tar.gz (1 kB)
        Downloading e2-1.1.zip (9.7 kB)
        Downloading rejected-9-py3-none-any.whl.metadata (1 kB)
        Successfully installed project-0.1
    """
    assert fetched_by_pip(log) == ["a_b==1.0.post1", "c-d==2.1", "e2==1.1"]
