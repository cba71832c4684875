"""Prints the named member of the zip file on stdin."""

import io
import sys
import zipfile

sys.stdout.buffer.write(zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read())).read(sys.argv[1]))
