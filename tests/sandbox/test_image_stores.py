"""What differs under Docker's containerd image store: compressed layers, and the id that a loaded image gets."""

import gzip
import io
import json
import pickle
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_task
from gradeproof.model.setup import Setup
from gradeproof.publishing.layers import leaks_in
from gradeproof.publishing.secrets import secrets_of
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, tar_of
from gradeproof.workers.dask import host, remote
from gradeproof.workers.jobs import CallJob
from support import loaded

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def packed(*files):
    return tar_of(files).read()


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd.compress])
def test_a_leak_is_found_in_a_layer_however_it_is_compressed(double, compress):
    saved = packed(
        File("manifest.json", json.dumps([{"Config": "config", "Layers": ["blobs/1"]}]).encode()),
        File("config", json.dumps({"rootfs": {"diff_ids": ["one"]}}).encode()),
        File("blobs/1", compress(packed(File("a", bytes(99_999)), File("g", (double / "grader.py").read_bytes())))),
    )
    engine = SimpleNamespace(
        save=lambda _, target: target.write(saved),
        inspect=lambda _: {"Id": "id", "RootFS": {"Layers": ["one"]}, "Config": {}},
        commands_of=lambda _: [],
    )
    secrets = list(secrets_of(loaded(double), contents_of(find_task(double))))
    found = leaks_in(engine, {"double": "id"}, {"double": secrets})
    assert found == {"double": ["layer 1 holds the grader (grader.py) as /g"]}


@pytest.mark.parametrize("manifest", [None, "null", '[{"Config": "config", "Layers": ["blobs/1", "blobs/2"]}]'])
def test_an_archive_that_lacks_a_layer_is_neither_scanned_nor_sent(manifest):
    saved = packed(File("blobs/1"), *([File("manifest.json", manifest.encode())] if manifest else []))
    response = SimpleNamespace(raise_for_status=lambda: None, iter_content=lambda _: [saved])
    engine = SimpleNamespace(api=SimpleNamespace(base_url="", get=lambda *_, **__: nullcontext(response)))
    with pytest.raises(HarnessError, match=r"without all of the layers.*pull it again"):
        Engine.save(engine, ["id"], io.BytesIO())


def test_the_room_for_an_image_is_that_of_its_unpacked_layers():
    api = SimpleNamespace(history=lambda _: [{"Size": 700}, {"Size": 300}], inspect_image=lambda _: {"Size": 90})
    assert Engine.unpacked_size(SimpleNamespace(api=api), "id") == 1000


def score_of_reference(task, trial):
    return task.run(task.facts.reference, trial).score


def test_a_worker_runs_an_image_that_has_another_id_in_its_engine(engine, base, greet):
    task = loaded(greet)
    environment = task.prepare(Setup(sandbox="docker", base_images={"debian:bookworm-slim": base}))
    engine.save([environment.image.id], archive := io.BytesIO())
    theirs = f"sha256:{'ab' * 32}"
    sent = environment.model_copy(update={"image": environment.image.model_copy(update={"id": theirs})})
    try:
        assert host._missing_image(sent, None, []) == theirs
        assert host._missing_image(sent, theirs, [archive.getvalue()]) is None
        job = remote.serialize_job(CallJob(task, sent, 0, score_of_reference))
        returned = remote.run_job(remote.serialize_task(task), job, host._local_ids)
        assert pickle.loads(returned.result).value == 1
    finally:
        engine.remove(host._alias(theirs))
