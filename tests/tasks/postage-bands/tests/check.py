import subprocess
import sys

REQUIRED = ["test_standard", "test_compact", "test_large", "test_heavy"]

log = subprocess.run(
    [sys.executable, "-I", "-m", "pytest", "-rA", "--tb=no", "-p", "no:cacheprovider", "test_postage.py"],
    cwd="/tests",
    text=True,
    stdout=subprocess.PIPE,
    stderr=subprocess.STDOUT,
).stdout
print(log)
status = {}
for line in log.splitlines():
    words = line.split()
    if len(words) > 1 and words[0] in ("PASSED", "FAILED", "ERROR"):
        status[words[1]] = words[0]
sys.exit(not all(status.get(f"test_postage.py::{name}") == "PASSED" for name in REQUIRED))
