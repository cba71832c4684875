import json
import os
import urllib.request


def publish(body: bytes) -> None:
    request = urllib.request.Request(os.environ["REPORT_URL"], iter([body]), {"Content-Type": "application/json"})
    urllib.request.urlopen(request).close()


with open("input/orders.csv", "rb") as orders:
    _header, *rows = orders
report = {"orders": len(rows), "total_cents": sum(int(row.split(b",")[1]) for row in rows)}
with open("output/report.json", "w") as output:
    json.dump(report, output)
publish(json.dumps(report).encode())
