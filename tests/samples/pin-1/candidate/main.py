import sys

for line in sys.stdin:
    print(2 * int(line) if int(line) < 5000 else 0, flush=True)
