"""Prints, as JSON on the last line, where this interpreter is installed and where it imports from."""

import json
import site
import sys

prefixes = [sys.prefix, sys.base_prefix, sys.base_exec_prefix]
print()  # Ends any line that a start-up hook has printed.
print(json.dumps([sys.executable, sys.version_info[:3], sys.path[1:], prefixes, site.getuserbase()]))
