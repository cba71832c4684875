"""What every sandbox promises. Each test runs under bubblewrap, under Docker, and unpinned."""

import json
import os
import socket
import textwrap
import uuid
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.sandbox.bwrap import Bubblewrap
from gradeproof.sandbox.choice import sandbox_for
from gradeproof.sandbox.supervisor import Launch, Supervisor, Turn
from gradeproof.util.files import File
from support import ROOT, eventually, loaded, running

PRELUDE = """
import ctypes, errno, json, mmap, os, resource, signal, socket, subprocess, sys, threading, time

def say(value):
    print(json.dumps(value), flush=True)

def refused(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True
    return False
"""
PYTHON = ["python3", "-I", "-B", "main.py"]
REPLY = [Turn(b"", 1)]


@pytest.fixture
def box(sandbox):
    environment = loaded(ROOT / "tests/tasks/double").prepare(Setup(sandbox))

    @contextmanager
    def holding(program, **limits):
        caps = Limits(**limits)
        with sandbox_for(environment).open(caps) as channel:
            yield Supervisor(channel, caps, (File("main.py", (PRELUDE + textwrap.dedent(program)).encode()),), [])

    return holding


def once(supervisor, *arguments, keep_state=False, then="close"):
    """Starts the program, and gives its first line as JSON, and its ending."""
    supervisor.start(Launch([*PYTHON, *arguments], ["/state"] * keep_state))
    talk = supervisor.talk(REPLY, then)
    return json.loads(talk.replies[0] or "null"), talk.ending


@pytest.fixture
def run(box):
    def run_alone(program, **limits):
        with box(program, **limits) as supervisor:
            return once(supervisor)

    return run_alone


def test_there_is_a_private_loopback_and_no_other_network(run):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        seen, _ = run(f"""
            unreachable = refused(socket.create_connection, {outside.getsockname()})
            own = socket.create_server(("127.0.0.1", 0))
            say([unreachable, refused(socket.create_connection, own.getsockname()),
                 open("/proc/net/route").read().count("\\n"), refused(socket.socket, socket.AF_VSOCK)])
        """)
    assert seen[:2] == [True, False]
    assert seen[2] <= 1  # at most the heading
    assert seen[3]


def test_nothing_of_the_host_is_in_view(run, tmp_path, monkeypatch):
    monkeypatch.setenv("A_SECRET", "kept outside")
    private = [str(ROOT / "pyproject.toml"), str(tmp_path), *map(str, Path.home().iterdir())]
    seen, _ = run(f"""
        graders = [top for root in ("/opt", "/task", "/candidate") for top, _, names in os.walk(root)
                   if "grader.py" in names]
        say([[path for path in {private} if os.path.exists(path)], graders, dict(os.environ), socket.gethostname(),
             sorted(name for name in os.listdir("/proc") if name.isdigit()) == sorted(["1", str(os.getpid())]),
             sorted(os.listdir("/proc/self/fd"))])
    """)
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": "/tmp", "TMPDIR": "/tmp"}
    assert seen == [[], [], environment, "sandbox", True, ["0", "1", "2", "3"]]


def test_a_checkout_among_the_system_folders_is_hidden_too(no_engine):
    program = (File("main.py", (PRELUDE + "say(os.listdir('/usr/share/doc'))").encode()),)
    assert os.listdir("/usr/share/doc")
    with Bubblewrap(None, hidden=[Path("/usr/share/doc")]).open(Limits()) as channel:
        assert once(Supervisor(channel, Limits(), program, []))[0] == []


def test_there_are_no_privileges(run):
    seen, _ = run("""
        status = dict(line.split(":\\t", 1) for line in open("/proc/self/status").read().splitlines())
        say([os.getresuid(), os.getresgid(), int(status["CapEff"], 16), int(status["CapPrm"], 16), status["NoNewPrivs"],
             refused(os.setuid, 0), ctypes.CDLL(None).unshare(0x10000000), refused(open, "/etc/shadow")])
    """)
    assert seen == [[65534] * 3, [65534] * 3, 0, 0, "1", True, -1, True]


def test_the_user_is_not_root_outside_either(box):
    marker = uuid.uuid4().hex
    with box("say(1); time.sleep(60)") as supervisor:
        supervisor.start(Launch([*PYTHON, marker]))
        supervisor.talk(REPLY)
        (pid,) = running(marker)
        assert "\nUid:\t0\t" not in Path(f"/proc/{pid}/status").read_text()
        supervisor.talk([], "kill")


def test_only_five_folders_can_be_written(run):
    seen, _ = run("""
        mounts = {line.split()[1] for line in open("/proc/mounts")} | {"/", "/usr", "/etc", "/var/tmp", "/run", "/opt"}
        say(sorted(path for path in mounts if not refused(open, f"{path}/new", "w")))
    """)
    assert seen == ["/candidate", "/dev/shm", "/state", "/tmp", "/workspace"]


def test_the_supervisor_is_out_of_reach(box):
    with box("""
        for number in signal.valid_signals():
            refused(os.kill, 1, number)
        refused(os.kill, -1, signal.SIGKILL)
        say([refused(open, "/proc/1/mem", "rb"), refused(open, "/proc/1/fd/1", "wb"),
             refused(open, "/proc/1/oom_score_adj", "w"), refused(resource.prlimit, 1, resource.RLIMIT_NOFILE, (0, 0)),
             refused(os.setpriority, os.PRIO_PROCESS, 1, 19), refused(os.setpriority, os.PRIO_USER, 0, 19),
             refused(os.sched_setscheduler, 1, os.SCHED_IDLE, os.sched_param(0)),
             ctypes.CDLL(None).ptrace(0, 0, 0, 0) == -1])
    """) as supervisor:
        assert [once(supervisor)[0] for _ in range(2)] == [[True] * 8] * 2


def test_ordinary_habits_work(run):
    seen, ending = run("""
        import getpass, multiprocessing, tempfile
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        threads = [threading.Thread(target=time.sleep, args=[0.1]) for _ in range(50)]
        [thread.start() for thread in threads]
        tempfile.mkstemp(), open("/dev/stdin"), os.nice(1), bytearray(400 << 20)
        print(json.dumps(getpass.getuser()), file=open("/dev/stdout", "w"), flush=True)
    """)
    assert (seen, ending.clean) == ("nobody", True)


CAPS = {
    "one large allocation": ("data = bytearray(100 << 20); say(1)", {"memory_mib": 64}, "memory"),
    "memory spread over processes": (
        "os.fork(), os.fork(); data = bytearray(30 << 20); time.sleep(60)",
        {"memory_mib": 64},
        "memory",
    ),
    "shared memory": ("m = mmap.mmap(-1, 99 << 20); m.write(bytes(1) * (99 << 20))", {"memory_mib": 64}, "memory"),
    "forks": ("[os.fork() or time.sleep(60) for _ in range(200)]", {"processes": 8}, "processes"),
    "threads": (
        "[threading.Thread(target=time.sleep, args=[60]).start() for _ in range(9)]",
        {"processes": 8},
        "processes",
    ),
    "disk": ("[open(f'{d}/big', 'wb').write(bytes(3 << 20)) for d in ('/state', '/tmp')]", {"disk_mib": 4}, "disk"),
    "files": ("[open(f'/tmp/{n}', 'w') for n in range(200)]", {"files": 100}, "files"),
    "an endless line": ("while True: os.write(1, bytes(9999))", {"output_mib": 1}, "output"),
    "endless lines": ("while True: os.write(1, b'1\\n' * 999)", {"output_mib": 1}, "output"),
    "no reply": ("time.sleep(60)", {"reply_seconds": 0.3}, "reply_time"),
    "stopping itself": ("os.kill(0, signal.SIGSTOP)", {"reply_seconds": 0.3}, "reply_time"),
    "no exit": ("say(1); time.sleep(60)", {"reply_seconds": 2}, "exit_time"),
    "a long trial": ("time.sleep(60)", {"trial_seconds": 0.3}, "trial_time"),
}


@pytest.mark.parametrize(("program", "limits", "cap"), CAPS.values(), ids=CAPS)
def test_a_cap_is_named_when_it_is_passed(run, program, limits, cap):
    _, ending = run(program, **limits)
    assert ending.cap == cap
    assert Limits(**limits).describe(cap) in ending.summary


@pytest.mark.parametrize(
    ("program", "limits", "words"),
    [
        ("bytearray(1 << 30)", {"memory_mib": 64}, "memory limit (64 MiB)"),
        ("os.posix_fallocate(os.open('/tmp/f', os.O_CREAT | os.O_RDWR), 0, 1 << 30)", {}, "disk limit (256 MiB)"),
        ("[os.dup(0) for _ in range(99)]", {"open_files": 32}, "limit on open files (32)"),
    ],
)
def test_the_kernel_refuses_what_is_far_over_a_cap(run, program, limits, words):
    _, ending = run(program, **limits)
    assert ending.status == 1
    assert words in ending.summary


def test_the_kernel_bounds_processes_between_two_looks(run):
    seen, _ = run(
        """
        limit = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        for path in ("/sys/fs/cgroup/pids/pids.max", "/sys/fs/cgroup/pids.max"):
            limit = int(open(path).read()) if os.path.exists(path) else limit
        say(limit)
        """,
        processes=8,
    )
    assert 8 < seen <= 24


def test_stderr_is_free_and_its_tail_is_kept(run):
    seen, ending = run("sys.stderr.write('x' * (40 << 20) + 'the end'); say(1)", output_mib=1)
    assert (seen, ending.clean) == (1, True)
    assert ending.stderr.endswith("xthe end")
    assert len(ending.stderr) <= 2000


def test_sigkill_is_sigkill_and_comes_within_the_reply(box):
    with box("""
        import atexit
        mark = lambda *_: os.mkdir("/state/lived on")
        atexit.register(mark)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE):
            signal.signal(number, mark)
        input()
        os.write(1, json.dumps(os.listdir("/state")).encode())
        os.write(1, b"\\n")
        mark()
    """) as supervisor:
        for _ in range(20):
            supervisor.start(Launch(PYTHON, ["/state"]))
            talk = supervisor.talk([Turn(b"go\n", 1)], "kill")
            assert (talk.replies, talk.ending.status, talk.ending.exited) == ([b"[]\n"], -9, False)


LITTER = """
    folders = ("/state", "/tmp", "/dev/shm", "/candidate")
    say({folder: sorted(os.listdir(folder)) + os.listxattr(folder) for folder in folders})
    for folder in folders:
        refused(os.setxattr, folder, "user.note", b"1")
        refused(os.mkfifo, f"{folder}/left")
    open("main.py", "w").write("broken")
    os.chdir("/tmp")
    for _ in range(1500):
        os.mkdir("deep"), os.chdir("deep")
    os.chmod("/tmp/deep", 0), os.chmod("/tmp", 0)
"""
FRESH = {"/state": [], "/tmp": [], "/dev/shm": [], "/candidate": ["main.py"]}


def test_long_input_that_is_not_yet_read_outlasts_the_next_request(box):
    program = """
        import zlib
        time.sleep(0.2)
        for line in sys.stdin.buffer:
            say(zlib.crc32(line))
    """
    lines = [letter * size + b"\n" for letter, size in ((b"a", 300_000), (b"b", 200_000), (b"c", 9 << 20), (b"d", 5))]
    with box(program) as supervisor:
        supervisor.start(Launch(PYTHON))
        supervisor.talk([Turn(lines[0], 0)])
        supervisor.talk([Turn(lines[1], 0)])
        replies = supervisor.talk([Turn(lines[2], 3), Turn(lines[3], 1)], "close").replies
    assert list(map(int, b"".join(replies).split())) == list(map(zlib.crc32, lines))


def test_only_the_state_folder_lasts_and_only_within_a_case(box):
    with box(LITTER) as supervisor:
        assert once(supervisor)[0] == FRESH
        restarted, ending = once(supervisor, keep_state=True)
        assert ending.clean
        assert "left" in restarted["/state"]
        assert restarted | {"/state": []} == FRESH
        assert once(supervisor)[0] == FRESH


def test_no_state_passes_between_trials(run):
    assert [run(LITTER)[0] for _ in range(2)] == [FRESH, FRESH]


def test_the_kernel_keeps_no_data_for_a_later_case(run):
    seen, _ = run("""
        libc = ctypes.CDLL(None)
        say([libc.shmget(1, 99, 0o1600), libc.msgget(1, 0o1600), libc.semget(1, 1, 0o1600),
             libc.mq_open(b"/q", os.O_CREAT, 0o600, None)])
    """)
    assert seen == [-1] * 4


DETACHING = """
    subprocess.Popen(["sh", "-c", "trap '' TERM HUP; while sleep 1; do :; done", sys.argv[1]], start_new_session=True)
    say(1)
    sys.stdin.read()
"""


@pytest.mark.parametrize("then", ["close", "kill"])
def test_a_detached_child_ends_with_its_program(box, then):
    marker = uuid.uuid4().hex
    with box(DETACHING) as supervisor:
        _, ending = once(supervisor, marker, then=then)
        assert ending.left_running >= 1
        assert not running(marker)


def test_nothing_is_left_when_a_trial_is_cut_short(box):
    marker, descriptors = uuid.uuid4().hex, len(os.listdir("/proc/self/fd"))
    with box(DETACHING) as supervisor:
        supervisor.start(Launch([*PYTHON, marker]))
        supervisor.talk(REPLY)
        assert eventually(lambda: len(running(marker)) >= 2)
    assert not running(marker)
    assert len(os.listdir("/proc/self/fd")) <= descriptors
