"""`prune` removes only what gradeproof wrote."""

import pytest

from gradeproof.audit.runs.folder import new_run
from gradeproof.commands.prune import prune
from support import write

pytestmark = pytest.mark.quick


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setenv("GRADEPROOF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_users_own_files_in_the_cache_folder_stay(cache):
    names = ["rootfs/etc/passwd", "results/table.csv", "results/entries/a", "results/objects/a", "overlay/a/image.json"]
    theirs = [write(cache / name, "mine") for name in names]
    ours = [write(cache / name.format("a" * 64), "") for name in ("rootfs/{}/bin/sh", "results/entries/{}")]
    report = prune(unused_days=None, dry_run=False)
    assert [path for path in theirs + ours if path.exists()] == theirs
    assert (len(report.unpacked), report.entries) == (1, 1)


def test_an_out_within_the_state_folder_and_a_file_beside_a_run_stay():
    with new_run(None) as plain, new_run(None) as annotated:
        notes = write(annotated.path / "notes.txt", "mine")
        write(plain.path / "tasks/a/matrix.json", "{}")
    with new_run(plain.path.with_name("baseline")) as named, new_run(annotated.path / "again") as nested:
        pass
    assert set(prune(unused_days=None, run_days=0, dry_run=False).runs) == {str(plain.path), str(annotated.path)}
    assert not plain.path.exists() and set(annotated.path.iterdir()) == {notes, nested.path}
    assert (named.path / "run.json").exists() and (nested.path / "run.json").exists()
