import os
import subprocess
import sys
import tempfile
from xml.etree import ElementTree

report = os.path.join(tempfile.mkdtemp(), "report.xml")
subprocess.run(
    [sys.executable, "-I", "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}", "test_bills.py"],
    cwd="/tests",
)
suite = ElementTree.parse(report).find("testsuite").attrib
sys.exit(not (suite["tests"] == "2" and suite["failures"] == "0" and suite["errors"] == "0"))
