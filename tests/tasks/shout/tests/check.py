"""Prints its result as `pytest -rA` does, since the image has no pytest."""

from pathlib import Path

output = Path("/app/loud.txt")
is_right = output.is_file() and output.read_bytes().split() == [b"OTTER", b"HERON", b"BADGER"]
print("=== short test summary info ===")
print("PASSED check.py::test_loud\n1 passed" if is_right else "FAILED check.py::test_loud - wrong\n1 failed")
