"""Runs the command line in a fork of an interpreter that has done the imports, which take longer than most tests."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "gradeproof.cli",
        "gradeproof.commands.grade",
        "gradeproof.commands.probe",
        "gradeproof.commands.run",
        "gradeproof.formats.harbor.loader",
        "gradeproof.formats.native.loader",
        "gradeproof.code.mutators.python",
        "numpy.random",
    ]
)


def forked(words):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = CONTEXT.Process(target=_main, args=(words, dict(os.environ), outputs))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_text() for path in outputs))


def _main(words, variables, outputs):
    from gradeproof.cli import main
    from gradeproof.workers import scheduler

    scheduler.PATIENCE = 0  # The load that a test makes lasts until the command has ended.
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv, tempfile.tempdir = ["gradeproof", *words], None
    main()
