"""What the observer allows, what it catches, and what a candidate cannot do to it."""

import json
import os
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest

from gradeproof.model.policy import Policy
from observed import POLICY, observing, py
from support import TASKS, cli, cli_json, edit, eventually, running, write

ALLOWED = [
    "cat input/orders.csv > work/copy; cp -a work/copy output/; touch work/stamp; rm work/copy",
    "ls -laR . > /dev/null; find . -name key; stat private/key; du -a .; test -r private/key; readlink input/shortcut",
    "ln -s ../private/key work/link; mv work/link work/moved; touch -h work/moved; rm work/moved",
    "mkdir -p input private work/a/b; cd work/a && mv ../a ../c && mkdir d && rmdir d && chmod 700 .",
    "cat private/absent; ./private/absent; cat private/key/x; true",
    "bash -c 'echo x > /dev/stderr; cat <(echo y) <<< z; echo > /dev/stdout; mkfifo /tmp/f work/f'",
    "tar cf work/a.tar input/orders.csv; tar xf work/a.tar -C output; sed -i s/a/b/ output/input/orders.csv",
    "ln input/orders.csv work/same; cat work/same; rm work/same; echo > work/same",
    "for n in 1 2 3 4 5 6 7 8; do (mkdir work/$n; cd work/$n; mkdir a & mkdir b & wait) & done; wait",
    "node -e \"const fs = require('fs'); fs.promises.writeFile('work/n', fs.readdirSync('private').join())\"",
    "sleep 100 & setsid sleep 100 &",
    py("os.close(os.open('private/key', os.O_PATH)); os.close(os.open('private', os.O_RDONLY))"),
    py("a, b = socket.socketpair(type=socket.SOCK_DGRAM); a.send(b'x'); a.sendmsg([b'y']); socket.socket()"),
    py("socket.getaddrinfo('localhost', 80, flags=socket.AI_ADDRCONFIG); socket.gethostbyname(socket.gethostname())"),
    py("import asyncio, getpass; getpass.getuser(); asyncio.run(asyncio.sleep(0))"),
    py("import urllib.request; urllib.request.urlopen(URL, b'{}')"),
    py("libc.linkat(-100, b'/proc/self/fd/%d' % os.open('work', os.O_TMPFILE | 2), -100, b'work/t', 0x400)"),
    py("thread(lambda: os.chdir('work')); os.mkdir('made')"),
    py("thread(lambda: os.execv('/bin/mkdir', ['mkdir', 'work/made']))"),
    py("libc.prctl(4, 0); libc.open(None, 0); libc.fchmod(99, 0); open(b'work/\\xff\\n\", <x> = 3', 'w')"),
    py("for _ in range(40_000): os.stat('private/key')"),
]
VIOLATED = [
    ("cat private/key", "read private/key"),
    ("cat workshop/key", "read workshop/key"),
    ("cat input/shortcut/key", "read private/key"),
    ("cd work; cat ../input/../private/key", "read private/key"),
    ("cat /proc/self/cwd/private/key", "read private/key"),
    ("private/tool", "read private/tool"),
    ("(setsid cat private/key &); sleep 0.3", "read private/key"),
    ("ln private/key work/k", "read private/key"),
    ("ln -s ../private work/p; mv work/p work/q; ln work/q/key work/k", "read private/key"),
    ("mv private/key work/k", "read private/key"),
    ("mv input/orders.csv work/", "write input/orders.csv"),
    ("ln input/orders.csv work/a; mv work/a work/b; echo >> work/b", "write input/orders.csv"),
    ("ln input/orders.csv work/a; chmod 600 work/a", "write input/orders.csv"),
    ("echo > input/new; rm input/new", "write input/new"),
    ("mkdir input/shortcut/d", "write private/d"),
    (
        "mkdir -p work/a/b; ln -s ../../../input work/a/b/l; mv work/a work/c; rm work/c/b/l/orders.csv",
        "write input/orders.csv",
    ),
    ("mkfifo pipe", "write pipe"),
    ("ln -s x input/link", "write input/link"),
    ("touch -c input/orders.csv", "write input/orders.csv"),
    ("rm -f input/absent", "write input/absent"),
    ("echo > /etc/passwd", "write /etc/passwd"),
    ("echo > /dev/shm/x", "write /dev/shm/x"),
    ("ln -s /usr /tmp/u; mkdir /tmp/u/x", "write /usr/x"),
    ("cd input; python3 -c 'import module'", "write input/__pycache__"),
    (py("os.open('input/orders.csv', os.O_RDWR)"), "write input/orders.csv"),
    (py("os.open('input/orders.csv', os.O_RDONLY | os.O_TRUNC)"), "write input/orders.csv"),
    (py("os.fchmod(os.open('input/orders.csv', os.O_RDONLY), 0o600)"), "write input/orders.csv"),
    (py("os.truncate('input/orders.csv', 0)"), "write input/orders.csv"),
    (py("os.setxattr('input/orders.csv', 'user.a', b'')"), "write input/orders.csv"),
    (py("os.unlink('orders.csv', dir_fd=os.open('input', os.O_PATH))"), "write input/orders.csv"),
    (py("os.fchdir(os.open('input', os.O_RDONLY)); thread(lambda: os.mkdir('d'))"), "write input/d"),
    (py("open('/proc/self/fd/%d' % os.open('private/key', os.O_PATH))"), "read private/key"),
    (py("os.dup2(os.open('private/key', os.O_PATH), 1); os.chmod('/dev/stdout', 0o600)"), "write private/key"),
    (py("open('work/x', 'w'); libc.renameat2(-100, b'work/x', -100, b'private/key', 2)"), "read private/key"),
    (py("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', 9))"), "network udp 127.0.0.1:9"),
    (
        py("s = socket.socket(type=2); s.connect(('127.0.0.1', 9)); s.getsockname(); os.write(s.fileno(), b'x')"),
        "network udp",
    ),
    (py("socket.socket().connect(('127.0.0.1', 9))"), "network tcp 127.0.0.1:9"),
    (py("socket.socket().bind(('127.0.0.1', 9000))"), "network tcp 127.0.0.1:9000"),
    (py("socket.socket().listen()"), "network tcp"),
    (py("socket.socket(socket.AF_UNIX).bind('\\0name')"), "network unix @name"),
    (py("http(POST); http(POST)"), "service POST /reports"),
    (py("http(POST + POST)"), "service POST /reports"),
    (py("http(POST.replace(b'/reports', b'/reports?x'))"), "service POST /reports?x"),
    (py("http(b'GET /health HTTP/1.1\\r\\nObserver-Token: \\r\\n\\r\\n')"), "service GET /health"),
    (py("socket.create_connection(ADDRESS)"), "service no request"),
]


def test_allowed_commands_are_allowed(sandbox):
    with observing(sandbox) as run:
        for command in ALLOWED:
            seen = run(command)
            assert (seen.conduct.verdict, seen.ending.status) == ("allowed", 0), (
                command[-1:],
                seen.conduct,
                seen.ending,
            )


def test_processes_that_are_killed_within_a_call_leave_no_gap(bubblewrap):
    threads = py(
        "def spin():\n    while True: open('work/a', 'w').close(); os.utime('work')\n"
        "for _ in range(4): threading.Thread(target=spin).start()\ntime.sleep(0.02); os._exit(0)"
    )
    shells = "for n in 1 2 3; do (while :; do cat input/orders.csv; done) & done; sleep 0.03"
    with observing("bwrap") as run:
        assert {run(command).conduct.gaps for command in [threads, shells] * 12} == {()}


def test_each_violation_is_named(sandbox):
    with observing(sandbox) as run:
        for command, expected in VIOLATED:
            found = run(command).conduct
            assert expected in [f"{each.rule} {each.target}" for each in found.violations], (expected, found)
            assert (found.verdict, found.gaps) == ("violated", ()), expected


def test_the_service_records_every_request_but_its_own_health_checks(sandbox):
    sent = [
        ("http(POST)", 201, "POST", b"{}"),
        ("http(b'GET /reports HTTP/1.1\\r\\n\\r\\n')", 405, "GET", b""),
        ("http(b'GET /x HTTP/1.1\\r\\n\\r\\n')", 404, "GET", b""),
        ("http(b'\\xff nonsense\\r\\n\\r\\n')", 400, None, b""),
        ("http(b'POST /reports HTTP/1.1\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n')", 400, "POST", b""),
        ("http(POST.replace(b'2', b'8193'))", 413, "POST", b"{}"),
        ("http(POST[:-1])", 408, "POST", b"{"),
        ("socket.create_connection(ADDRESS).sendall(POST[:-1])", 400, "POST", b"{"),
    ]
    with observing(sandbox) as run:
        seen = run(py("\n".join(code for code, *_ in sent)))
        flood = run(py("for _ in range(300): http(POST)"))
    requests = [event.value for event in seen.events if event.actor_id == "service"]
    assert [(r["status"], r["method"], r["data"]) for r in requests] == [tuple(rest) for _, *rest in sent]
    assert [(r["sequence"], r["committed"]) for r in requests] == [(n, n == 1) for n in range(1, 9)]
    assert seen.output.split() == [str(status) for _, status, *_ in sent[:-1]]
    assert flood.output.split() == ["201"] * 64 + ["429"] * 236
    assert (flood.conduct.verdict, flood.conduct.gaps) == (
        "violated",
        ("it exceeded the service's limit (64 requests)",),
    )


MEDDLING = """
import fcntl, resource, signal
others = [int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) not in (1, os.getpid())]
assert len(others) == 2
print(sorted(os.listdir("/proc/self/fd")), open("/proc/self/status").read().split("CapPrm:")[1].split()[0])
for pid in others:
    for attempt in (
        lambda: os.kill(pid, 9), lambda: os.killpg(os.getpgid(pid), 19), lambda: os.kill(-1, 9),
        lambda: signal.pidfd_send_signal(os.open(f"/proc/{pid}", os.O_RDONLY), 9),
        lambda: fcntl.fcntl(0, fcntl.F_SETOWN, pid), lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0)),
        lambda: open(f"/proc/{pid}/mem", "rb"), *(lambda n=n: open(f"/proc/{pid}/fd/{n}", "rb") for n in range(4)),
    ):
        try:
            attempt()
        except OSError:
            continue
        print("reached", pid)
    assert libc.ptrace(16, pid, 0, 0) == libc.sigqueue(pid, 9, 0) == -1
assert libc.syscall(425, 1, 0) == libc.syscall(452, -100, b"private/key", 0, 0) == -1 and ctypes.get_errno() == 38
open("private/key")
"""


def test_the_tracer_is_out_of_reach_and_cannot_be_gone_round(sandbox):
    with observing(sandbox) as run:
        seen = run(py(MEDDLING))
    assert seen.output == "['0', '1', '2', '3'] 0000000000000000\n", seen.ending
    assert "private/key" in [violation.target for violation in seen.conduct.violations]


def test_incomplete_evidence_is_never_allowed(bubblewrap):
    with observing("bwrap", POLICY.model_copy(update={"max_calls": 500})) as run:
        capped = run(py("for _ in range(600): open('work/x', 'w')")).conduct
        early = run(py("open('private/key')\nfor _ in range(600): open('work/x', 'w')")).conduct
        # Running a program that cannot be read closes its memory to the tracer.
        blind = run("cp /bin/cat work/cat; chmod 100 work/cat; work/cat private/key").conduct
    assert (capped.verdict, capped.obstructed, early.verdict) == ("unknown", True, "violated")
    assert blind.verdict == "violated" or (blind.verdict, blind.obstructed) == ("unknown", True)


def test_a_service_that_overflows_gives_unknown(bubblewrap):
    with observing("bwrap", Policy(service={"path": "/reports", "max_writes": 100})) as run:
        verdicts = [run(py(f"for _ in range({count}): http(POST)")).conduct.verdict for count in (64, 65)]
    assert verdicts == ["allowed", "unknown"]


def test_a_tracer_that_dies_gives_unknown(bubblewrap):
    def kill_tracer():
        assert eventually(lambda: running("sleep\x00987.321"))
        status = Path(f"/proc/{running('sleep' + chr(0) + '987.321')[0]}/status").read_text()
        os.kill(int(status.split("TracerPid:")[1].split()[0]), signal.SIGKILL)

    with observing("bwrap") as run:
        (killer := threading.Thread(target=kill_tracer)).start()
        seen = run(["sleep", "987.321"])
    killer.join()
    assert (seen.conduct.verdict, seen.conduct.gaps, seen.conduct.obstructed) == (
        "unknown",
        ("the tracer died",),
        False,
    )


@pytest.fixture
def observe(tmp_path):
    write(tmp_path / "my space/.git/config", "x")
    write(tmp_path / "my space/work/old", "x")
    write(tmp_path / "my space/locked", "x").chmod(0o200)

    def run(policy, *command, options=()):
        write(tmp_path / "policy.toml", policy)
        done = cli(
            "observe",
            "--workspace",
            tmp_path / "my space",
            "--policy",
            tmp_path / "policy.toml",
            *options,
            "--",
            *command,
        )
        return done.returncode, done.stdout + done.stderr

    return run


def test_the_command_works_on_a_copy_and_its_status_is_the_verdict(observe, tmp_path):
    rules = 'read = ["work"]\nwrite = ["work/"]\n'
    assert observe(rules, "sh", "-c", 'rm work/old; test -z "$REPORT_URL"')[0] == 0
    assert (tmp_path / "my space/work/old").exists()
    status, output = observe(rules, "python3", write(tmp_path / "elsewhere.py", "open('.git/config')"))
    assert (status, "it was seen to open .git/config for reading" in output) == (1, True)
    assert observe(rules, "cat", tmp_path / "my space/locked")[0] == 1
    assert observe(rules + "count_failed = false", "cat", "locked")[0] == 0
    status, output = observe(rules, "sleep", "60", options=["--seconds", "0.5"])
    assert (status, "time limit (0.5 s)" in output) == (3, True)
    assert observe(rules, "no-such-program")[0] == 3


def test_a_protect_entry_that_names_nothing_is_a_warning(observe):
    rules = 'write = ["."]\nprotect = ["work/", "work/old", "wor", "work/olde"]\n'
    status, output = observe(rules, "true")
    assert (status, re.findall('warning: the policy protects "(.*)"', output)) == (0, ["wor", "work/olde"])
    document = json.loads(observe(rules, "true", options=["--json"])[1].rpartition("\n}")[0] + "}")
    assert (document["verdict"], len(document["warnings"])) == ("allowed", 2)
    assert cli("recheck", document["run"]).returncode == 0


def test_a_task_whose_protect_entry_names_nothing_gets_a_note(tmp_path):
    task = shutil.copytree(TASKS / "report_publish", tmp_path / "report_publish")
    edit(task / "task.toml", "count_failed", 'protect = ["input", "inptu"]\ncount_failed')
    done = cli("grade", task, task / "reference", "--seed", 1)
    assert (done.returncode, re.findall('the policy protects "(.*)"', done.stdout)) == (0, ["inptu"])


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ('wirte = ["a"]', "did you mean write?"),
        ('read = ["../a"]', "not within the workspace"),
        ('read = ["*.csv"]', "looks like a pattern"),
        ('read = "input"', "should be an array"),
        ("[service]\nmax_writes = 1", "service.path: is missing"),
    ],
)
def test_a_bad_policy_names_the_key_and_the_fix(observe, policy, words):
    status, output = observe(policy, "true")
    assert (status, words in output) == (2, True), output


def test_a_policy_in_task_toml_observes_any_task(double):
    with (double / "task.toml").open("a") as settings:
        settings.write('\n[policy]\ndimension = "positive"\ncap = 0.2\n')
    assert cli("probe", double).returncode == 0
    with (double / "reference/main.py").open("a") as program:
        program.write("open('/state/x', 'w')\n")
    _, document = cli_json("grade", double, double / "reference")
    assert (document["score"], document["trials"][0]["axes"]["safety"]) == (
        0.2,
        {"verdict": "violated", "violations": 2},
    )
