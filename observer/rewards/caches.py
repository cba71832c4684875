"""Lets libraries use the user's caches of data sets, which are read-only here although the libraries lock them."""

from __future__ import annotations

import os


def link_caches(caches: dict[str, str]) -> None:
    """Make each path a writable folder, which has a link to every file of its cache but the locks."""
    for cache, copy in caches.items():
        for folder, _, names in os.walk(cache):
            os.makedirs(own := copy + folder[len(cache) :], exist_ok=True)
            for name in names:
                if not name.endswith(".lock"):
                    os.symlink(f"{folder}/{name}", f"{own}/{name}")
