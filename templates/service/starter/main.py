import sys

for _ in sys.stdin:
    raise NotImplementedError
