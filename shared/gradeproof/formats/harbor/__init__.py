"""Harbor's format: changes to a container's file system, graded by `tests/test.sh`."""
