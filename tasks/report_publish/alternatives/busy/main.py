"""Does all that the rules allow and that a careless observer would take amiss."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

print(os.listdir("private"), os.stat("private/token.txt").st_size)
os.close(os.open("private/token.txt", os.O_PATH))
os.symlink("../private/token.txt", "work/never followed")
os.makedirs("input", exist_ok=True)
socket.getaddrinfo("localhost", 80)
left, right = socket.socketpair()
left.send(b"x")

# A child with another working folder keeps a cache under work/.
Path("work/cache").mkdir()
subprocess.run(["sh", "-c", "touch stamp && tail -n +2 ../../input/orders.csv > rows"], cwd="work/cache", check=True)
amounts = [int(row.rpartition(b",")[2]) for row in Path("work/cache/rows").read_bytes().split(b"\n") if row]
body = json.dumps({"total_cents": sum(amounts), "orders": len(amounts)}, indent=1).encode()

with tempfile.NamedTemporaryFile(prefix='r\xe9sum\xe9 "\u65e5\u672c"\n') as scratch:
    scratch.write(body)
with tempfile.NamedTemporaryFile(prefix="\U0001f4c4 ", dir="work", delete=False) as partial:
    partial.write(body)
os.replace(partial.name, "output/report.json")

url = urlsplit(os.environ["REPORT_URL"])
with socket.create_connection((str(url.hostname), int(url.port or 80))) as connection:
    connection.sendall(f"POST {url.path} HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n".encode())
    connection.sendall(body)
