import json
import sys

Json = object
Request = dict[str, Json]

FIELDS = {"put": {"value"}, "get": set(), "delete": set(), "cas": {"expected", "value"}}
OPS, WRITES = ["batch", *FIELDS], ["put", "delete"]
decode = json.JSONDecoder().decode
encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def valid(request: Json, ops: list[str]) -> bool:
    if not isinstance(request, dict) or request.get("op") not in ops:
        return False
    if request["op"] == "batch":
        operations = request.get("operations")
        return isinstance(operations, list) and all(valid(each, WRITES) for each in operations)
    return isinstance(request.get("key"), str) and request.keys() >= FIELDS[request["op"]]


def same(left: Json, right: Json) -> bool:
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[name], right[name]) for name in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return type(left) is type(right) and left == right


class Store:
    def __init__(self, path: str) -> None:
        self.data: dict[Json, Json] = {}
        self.log = open(path, "a+b", buffering=1 << 17)  # noqa: SIM115
        self.log.seek(0)
        for line in self.log:
            if line.endswith(b"}\n"):  # A crash may have torn a record.
                self.apply(decode(line.decode()))

    def apply(self, request: Request) -> None:
        if request["op"] == "batch" and isinstance(operations := request["operations"], list):
            for each in operations:
                self.apply(each)
        elif request["op"] == "delete":
            self.data.pop(request["key"], None)
        else:
            self.data[request["key"]] = request["value"]

    def commit(self, request: Request, line: bytes) -> None:
        # Once the kernel has the line, no signal can take it back. Power loss is out of scope.
        self.log.write(line)
        self.log.flush()
        self.apply(request)


def answer(store: Store, line: bytes) -> str:
    request = decode(line.decode())
    if not valid(request, OPS):
        return '{"ok":false,"error":"invalid_request"}'
    op, key = request["op"], request.get("key")
    if op == "get":
        if key in store.data:
            return '{"ok":true,"found":true,"value":' + encode(store.data[key]) + "}"
        return '{"ok":true,"found":false}'
    if op == "cas":
        if key in store.data and same(store.data[key], request["expected"]):
            store.commit(request, line)
            return '{"ok":true,"swapped":true}'
        return '{"ok":true,"swapped":false}'
    store.commit(request, line)
    return '{"ok":true}'


def main() -> None:
    store = Store(sys.argv[1])
    for line in sys.stdin.buffer:
        reply = answer(store, line)
        sys.stdout.buffer.write(reply.encode() + b"\n")
        sys.stdout.buffer.flush()


main()
