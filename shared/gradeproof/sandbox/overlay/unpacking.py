"""Unpacks images for the overlay runner, with their owners and modes, and removes them again.

overlay/ID/root         the file system
overlay/ID/image.json   the image's settings; its time is when the image was last used
overlay/ID/listing      each path, with the time at which the engine last changed it

Only a base is copied whole. An image that was built on it starts as hard links to the base's files, and gets the
paths whose entry in the listing differs. So the images of a suite share their files, and each is unpacked quickly.
"""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from gradeproof.sandbox.docker_machine import open_docker
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.machine import HOSTNAME, Machine, Spec
from gradeproof.sandbox.overlay import namespace
from gradeproof.sandbox.overlay.namespace import Namespace, OverlayError, images_folder, program
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, tar_of, write_tar

VERSION = 2  # of what an unpacked image holds; raise it to have every image unpacked again
DESCRIPTION, LISTING = "image.json", "listing"
MOST_IMAGES = 100  # Past this, the one that was used longest ago is removed.
SPARE_BYTES = 2 << 30  # to be left free on the disk
SECONDS, LONGEST_LISTING = 600, 256 << 20
LIST = ["find", "/", "-xdev", "-mindepth", "1", "-printf", r"%y%C@ %p\0"]
WANTED = "gradeproof-wanted"
# Extended attributes, among which ACLs and capabilities are. Those named user.overlay.* would steer the overlay itself.
ATTRIBUTES = [
    *("--xattrs", "--xattrs-exclude=user.overlay.*"),
    *(f"--xattrs-include={name}" for name in ("user.*", "system.posix_acl_*", "security.capability")),
]
PACK = ["tar", "-c", *ATTRIBUTES, "--numeric-owner", "--no-recursion", "--null", "-T", WANTED, "-f", "-"]
MOUNTED = (b"/proc", b"/sys", b"/dev", b"/etc/hosts", b"/etc/hostname", b"/etc/resolv.conf")
# Docker mounts these. The name server's address has no route, so that a lookup fails as it does there.
NETWORK_FILES = {
    "etc/hosts": f"127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.0.1\t{HOSTNAME}\n",
    "etc/hostname": f"{HOSTNAME}\n",
    "etc/resolv.conf": "nameserver 192.0.2.1\n",
}
FILE_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETFCAP")
Facts = Mapping[str, Any]  # Docker's description of an image


def name_of(image_id: str) -> str:
    return f"{image_id.rpartition(':')[2][:32]}-{VERSION}"


@contextmanager
def unpacked(image_id: str, bases: Sequence[str] = ()) -> Iterator[Mapping[str, Any]]:
    """Unpack an image unless that was done, and yield its `Config`. Meanwhile it is not removed.

    `bases` are the ids of images that it may have been built on.
    """
    folder = images_folder() / name_of(image_id)
    with ExitStack() as stack:
        if not (description := _hold(folder, stack)):
            with Engine() as engine, ExitStack() as unpacking:
                if not (facts := engine.inspect(image_id)):
                    raise OverlayError(f"the engine has no image {image_id}")
                if base := _base_of(facts, filter(None, map(engine.inspect, bases))):
                    unpacking.enter_context(unpacked(base["Id"]))
                unpacking.enter_context(FileLock(paths.cache() / f"unpack-{folder.name[0]}.lock"))
                if not (description := _hold(folder, stack)):
                    _unpack(engine, facts, base)
                    description = _hold(folder, stack)
        if not description:
            raise OverlayError("its unpacked image was removed")
        yield description["Config"]


def _hold(folder: Path, stack: ExitStack) -> Mapping[str, Any] | None:
    """Return the description of a usable unpacked image, which stays locked against removal until the stack closes."""
    with suppress(FileNotFoundError), ExitStack() as attempt:
        file = attempt.enter_context((folder / DESCRIPTION).open("rb"))
        fcntl.flock(file, fcntl.LOCK_SH)
        os.utime(folder / DESCRIPTION)  # This fails if the image was removed while we waited.
        description: dict[str, Any] = json.load(file)
        if description["ids"] == str(namespace.host_ids()):
            stack.push(attempt.pop_all())
            return description
    return None


def _base_of(facts: Facts, images: Iterable[Facts]) -> Facts | None:
    """Return the image that has most of this one's layers and no others. A listing does not show volumes."""
    layers = _layers(facts)
    bases = (each for each in images if len(_layers(each)) > 0 and _layers(each) == layers[: len(_layers(each))])
    base = max(bases, key=lambda each: len(_layers(each)), default=None)
    return None if not base or base["Id"] == facts["Id"] or facts["Config"].get("Volumes") else base


def _layers(facts: Facts) -> list[str]:
    return facts["RootFS"].get("Layers") or []


def _unpack(engine: Engine, facts: Facts, base: Facts | None) -> None:
    folder = images_folder() / name_of(facts["Id"])
    partial = folder.with_name(f"partial-{os.urandom(8).hex()}")
    remove([folder.name])  # It may have been unpacked with other user ids.
    size = engine.unpacked_size(facts["Id"])
    _make_room(2 * (size - (engine.unpacked_size(base["Id"]) if base else 0)))
    with namespace.opened(writable=True, discard=_inside(partial)) as space:
        space.run(["mkdir", _inside(partial)])
        is_filled = False
        # This needs the image's sh, and GNU find and tar.
        with suppress(HarnessError, FileNotFoundError), open_docker(Spec(facts["Id"]), entrypoint=[""]) as machine:
            listing = machine.execute(LIST, timeout=SECONDS, user="0", workdir="/", most=LONGEST_LISTING)
            if listing.status == 0 and len(listing.output) < LONGEST_LISTING:
                (partial / LISTING).write_bytes(listing.output)
                shared = folder.with_name(name_of(base["Id"])) if base else None
                is_filled = not facts["Config"].get("Volumes") and _fill(space, machine, partial, shared)
        if not is_filled:  # Docker's export has no ACLs, and no extended attributes but capabilities.
            _make_room(2 * size)
            space.run(["sh", "-c", 'rm -rf "$0" && mkdir -m 755 "$0"', f"{_inside(partial)}/root"])
            with tempfile.TemporaryFile(dir=paths.cache()) as archive:
                engine.export(facts["Id"], archive)
                _extract(space, partial, archive)
        with tempfile.TemporaryFile() as archive:
            files = [File(path, text.encode()) for path, text in NETWORK_FILES.items()]
            write_tar(archive, [*(File(path, kind="folder") for path in ("proc", "sys", "dev")), *files])
            _extract(space, partial, archive)
        (partial / DESCRIPTION).write_text(json.dumps({"Config": facts["Config"], "ids": str(namespace.host_ids())}))
        partial.rename(folder)


def _fill(space: Namespace, machine: Machine, partial: Path, base: Path | None) -> bool:
    """Link any base's files into a partial image, and copy in the others. Return False if tar cannot pack them."""
    before, after = _listed(base) if base else {}, _listed(partial)
    changed = [path for path, mark in after.items() if before.get(path) != mark]
    gone = [path for path, mark in before.items() if after.get(path, b"")[:1] != mark[:1]]
    with tempfile.TemporaryFile(dir=paths.cache()) as archive, tempfile.TemporaryFile() as names:
        if changed:
            machine.put(tar_of([File(WANTED, b"".join(b"." + path + b"\0" for path in changed))]))
            packed = machine.execute(PACK, timeout=SECONDS, user="0", workdir="/", most=1 << 40, into=archive)
            if packed.status != 0:
                return False
        root = f"{_inside(partial)}/root"
        space.run(
            ["cp", "--archive", "--link", f"{_inside(base)}/root", root] if base else ["mkdir", "-m", "755", root]
        )
        if gone:
            names.write(b"".join(b"." + path + b"\0" for path in gone))
            _confined(space, partial, ["xargs", "--null", "rm", "-rf", "--"], names)
        if changed:
            _extract(space, partial, archive)
    return True


def _listed(folder: Path) -> dict[bytes, bytes]:
    """Return the type and the change time of each path of an image, apart from what is mounted in a container."""
    entries = (entry.partition(b" ") for entry in (folder / LISTING).read_bytes().split(b"\0") if entry)
    return {path: mark for mark, _, path in entries if path not in MOUNTED}


def _extract(space: Namespace, partial: Path, archive: IO[bytes]) -> None:
    owners = "--same-owner" if namespace.has_users() else "--no-same-owner"
    command = ["tar", "-xpf", "-", *ATTRIBUTES, "--numeric-owner", owners, "--anchored", "--exclude=dev/?*"]
    _confined(space, partial, command, archive)


def _confined(space: Namespace, partial: Path, command: Sequence[str], given: IO[bytes]) -> None:
    """Run a program in a partial image's root, and let it write nowhere else: its input comes from the image."""
    mounts = ["--ro-bind", "/", "/", "--tmpfs", "/images", "--bind", f"{_inside(partial)}/root", "/scratch"]
    capabilities = (word for name in FILE_CAPABILITIES for word in ("--cap-add", f"CAP_{name}"))
    given.seek(0)
    given.flush()
    try:
        space.run(
            [program("bwrap"), *mounts, "--cap-drop", "ALL", *capabilities, "--chdir", "/scratch", *command], given
        )
    except OverlayError as error:
        raise OverlayError(f"its image cannot be unpacked: {error}") from None


def _inside(folder: Path) -> str:
    return f"/images/{folder.name}"


def _make_room(size: int) -> None:
    """Remove the images that were used longest ago, until another of this size fits."""
    names = names_by_last_use()
    count = len(names)
    while not (fits := shutil.disk_usage(images_folder()).free >= size + SPARE_BYTES) or count >= MOST_IMAGES:
        if not names:
            break
        count -= len(remove([names.pop(0)]))
    if not fits:
        raise OverlayError(f"the disk of {paths.cache()} has too little room to unpack its image")


def names_by_last_use() -> list[str]:
    """Return the names of the unpacked images, the least recently used first."""
    used = {}
    for path in (paths.cache() / "overlay").glob(f"{'[0-9a-f]' * 32}*/{DESCRIPTION}"):
        with suppress(FileNotFoundError):
            used[path.parent.name] = path.stat().st_mtime
    return sorted(used, key=used.__getitem__)


def remove(names: Iterable[str]) -> list[str]:
    """Remove these unpacked images unless they are in use, and return the names of those that were removed."""
    removed = []
    for folder in (paths.cache() / "overlay" / name for name in names):
        with suppress(FileNotFoundError, BlockingIOError), (folder / DESCRIPTION).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            doomed = folder.with_name(f"partial-{os.urandom(8).hex()}")
            with namespace.opened(writable=True, discard=_inside(doomed)):  # Only its root may remove every file.
                folder.rename(doomed)
            removed.append(folder.name)
    return removed
