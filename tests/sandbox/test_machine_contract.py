"""Both back ends of the Machine protocol behave alike."""

import io
import json
import tarfile
from contextlib import contextmanager

import pytest

from gradeproof.model.setup import Setup
from gradeproof.sandbox.docker_machine import open_docker
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.machine import STATE_DELETED, STATE_FILES, Spec
from gradeproof.sandbox.overlay.runner import open_overlay
from gradeproof.util.files import File, tar_of, write_tar
from support import eventually, running

DOCKERFILE = """FROM {}
RUN useradd -m -u 1234 -G mail agent && mkdir -p /app/old/deep /data && echo given > /app/given && echo x > /data/x \\
 && echo secret > /secret && chmod 600 /secret && chown agent /app && rm /etc/issue && touch -d 2001-02-03 /app/given
ENV FROM_IMAGE="a b" PATH=/opt/bin:/usr/bin:/bin
WORKDIR /app
"""


@pytest.fixture(scope="module")
def images(engine, base, tmp_path_factory):
    builder, folder = Builder(engine, Setup()), tmp_path_factory.mktemp("context")
    text = DOCKERFILE.format(base)
    more = {
        "plain": "",
        "volume": "VOLUME /data\n",
        "entry": 'ENTRYPOINT ["sh", "-c", "touch /began; exec \\"$@\\"", "-"]',
    }
    return {name: builder.build(Recipe("contract", folder, [], text + line)) for name, line in more.items()}


@pytest.fixture
def start(back_end, images):
    @contextmanager
    def started(image="plain", **settings):
        spec = Spec(images[image].id, list(images[image].stands_on.values()), **settings)
        with open_overlay(spec) if back_end == "bwrap" else open_docker(spec) as machine:
            yield machine

    return started


def sh(machine, script, **options):
    return machine.execute(["bash", "-c", script], **{"timeout": 60, **options})


def said(machine, script, **options):
    done = sh(machine, script, **options)
    assert done.status == 0, done
    return done.output.decode().strip()


def test_a_command_gets_its_input_variables_and_folder(start):
    with start(variables={"A": "spec", "B": "spec"}) as machine:
        variables = {"B": "it's\n$own", "odd.name": "1"}
        done = sh(
            machine,
            "cat; echo $A $FROM_IMAGE $PATH $PWD; printenv B odd.name >&2; exit 7",
            given=b"\0\xff",
            environment=variables,
        )
        assert done == (7, b"\0\xffspec a b /opt/bin:/usr/bin:/bin /app\n", b"it's\n$own\n1\n")
        assert said(machine, "pwd; cat; umask", workdir="/tmp") == "/tmp\n0022"
        assert sh(machine, "true", given=bytes(200_000)).status == 0
        assert said(machine, "cat", given=b"only this") == "only this"
        assert sh(machine, "kill -INT $$; sleep 9").status == 130
        assert sh(machine, "seq 100000", most=6).output == b"1\n2\n3\n"
        assert sh(machine, "seq 3", into=(file := io.BytesIO())).output == b""
        assert file.getvalue() == b"1\n2\n3\n"


def test_users_have_their_groups_home_and_rights_and_no_more(start):
    with start() as machine:
        about = "id -u; id -G; echo $HOME; grep CapEff /proc/self/status | cut -f 2"
        assert said(machine, about).split() == ["0", "0", "/root", "00000000a80425fb"]
        assert said(machine, about, user="agent").split() == ["1234", "1234", "8", "/home/agent", "0" * 16]
        assert said(machine, about, user="77:mail").split() == ["77", "8", "/", "0" * 16]
        assert (
            said(machine, "touch /app/mine; ! cat /secret && ! touch /theirs && stat -c %U mine", user="agent")
            == "agent"
        )
        assert said(machine, "PATH=/usr/sbin useradd late; chown late given; stat -c %U given") == "late"
        assert said(machine, "id -un", user="late") == "late"
        assert not sh(machine, "true", user="nobody-at-all").started
        assert not sh(machine, "true", workdir="/nowhere").started
        assert not machine.execute(["no-such-program"], timeout=60).started
        assert sh(machine, "exit 126").started


def test_the_image_is_whole_with_its_modes_and_times(start):
    with start() as machine:
        assert said(machine, "stat -c '%a %U' /secret /app /tmp /usr/bin/passwd").split("\n") == [
            *("600 root", "755 agent", "1777 root", "4755 root")
        ]
        assert said(machine, "date -r given +%F; ! ls /etc/issue") == "2001-02-03"


def test_there_is_no_network_but_the_host_name_resolves(start):
    with start() as machine:
        assert said(machine, "getent hosts $(hostname)").split()[0] == "127.0.0.1"
        assert said(machine, "grep -c . /proc/net/route") == "1"  # only the header
        listen = (
            "import socket; s = socket.create_server(('localhost', 80)); socket.create_connection(('localhost', 80))"
        )
        assert sh(machine, f'python3 -c "{listen}"').status == 0


def test_a_process_outlives_its_command_and_its_time_limit_but_not_the_machine(start):
    with start() as machine:
        assert sh(machine, "sleep 91234 > /dev/null 2>&1 &").status == 0
        assert sh(machine, "echo began; sleep 91235", timeout=1)[:2] == (None, b"began\n")
        assert said(machine, "cat /proc/[0-9]*/comm | grep -c sleep") == "2"
        assert sh(machine, "kill -9 -1; kill -9 $$").status == 137
        assert said(machine, "sleep 91236 > /dev/null 2>&1 & echo alive") == "alive"
    assert eventually(lambda: not running("sleep\x0091236"))


def test_files_go_in_and_out_with_their_modes_and_times(start):
    with start() as machine:
        files = [
            File("new", kind="folder"),
            File("new/a b", bytes(300_000), mode=0o640, mtime=10**9),
            File("link", b"new", "link"),
        ]
        machine.put(tar_of(files))
        assert said(machine, "stat -c '%a %s %Y %U' '/link/a b'") == "640 300000 1000000000 root"
        for path, names in {"/new": ["new", "new/a b"], "/link": ["link"], "/link/.": [".", "./a b"]}.items():
            assert machine.get(path, archive := io.BytesIO(), 1 << 20)
            assert tarfile.open(fileobj=io.BytesIO(archive.getvalue())).getnames() == names  # noqa: SIM115
        assert machine.get("/new", head := io.BytesIO(), 1000)
        assert head.tell() == 1000
        assert not machine.get("/missing", io.BytesIO(), 1000)
        assert not machine.get("/secret/.", io.BytesIO(), 1000)


@pytest.mark.parametrize("image", ["plain", "volume"])
def test_changes_are_listed_also_in_a_volume(start, image):
    with start(image) as machine:
        assert not {path for path in machine.changes() if path.startswith(("/app", "/data"))}
        said(machine, "echo more >> given; rm -r old /secret; mkdir old; touch new; echo y > /data/x; touch /data/y")
        changes = machine.changes()
    expected = {"/app/given": "changed", "/app/old/deep": "deleted", "/secret": "deleted", "/app/new": "added"}
    expected |= {"/data/x": "changed", "/data/y": "added"}
    assert {path: changes.get(path) for path in expected} == expected


def test_a_saved_state_is_laid_over_the_image_and_no_trial_changes_it(start, tmp_path):
    with (tmp_path / STATE_FILES).open("wb") as archive:
        write_tar(archive, [File("app/answer", b"42\n")])
    (tmp_path / STATE_DELETED).write_text(json.dumps(["/app/old"]))
    for _ in range(2):
        with start(state=tmp_path) as machine:
            assert machine.changes()["/app/answer"] == "added"
            assert said(machine, "ls; cat answer; echo spoilt > answer").split() == ["answer", "given", "42"]
    with start() as machine:
        assert said(machine, "ls").split() == ["given", "old"]


def test_the_entry_point_runs_and_a_missing_working_folder_is_made(start):
    with start("entry", workdir="/made/here") as machine:
        assert said(machine, "until [ -e /began ]; do sleep 0.01; done; pwd") == "/made/here"


def test_the_memory_limit_kills_the_largest_process(start):
    with start(memory_mb=64) as machine:
        grow = "import time; kept = [bytearray(b'x' * (10 << 20)) for _ in range(40)]; time.sleep(30)"
        assert sh(machine, f'python3 -c "{grow}"').status == 137
        assert said(machine, "python3 -c 'print(len(bytes(10 << 20)))'") == str(10 << 20)
