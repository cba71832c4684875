"""Times `probe durable_kv` on a Dask cluster on loopback, against the local pool."""

import os
from pathlib import Path

from distributed import LocalCluster

from bench.measuring import GRADEPROOF, measured, say


def main(folder: Path) -> None:
    command = (*GRADEPROOF, "probe", "durable_kv", "--no-cache")
    theirs = {"GRADEPROOF_CACHE": str(folder / "workers")}  # So the image has to be sent.
    ours = dict(os.environ)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, env=theirs, local_directory=folder) as cluster:
        first, second = (measured(*command, "--scheduler", cluster.scheduler_address, env=ours) for _ in range(2))
    local = measured(*command, "--jobs", 2, env=ours)
    say(f"local pool {local}; two workers {second}: {second.seconds / local.seconds:.2f} times as long")
    say(f"the first time, with the image to send: {first}")
