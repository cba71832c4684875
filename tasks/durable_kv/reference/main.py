"""A key-value service on an append-only log, which has one line for each acknowledged change."""

import json
import sys

Json = object
Request = dict[str, Json]
Changes = list[list[Json]]  # [key, value] sets a key, and [key] removes it

FIELDS = {"put": ["value"], "get": [], "delete": [], "cas": ["expected", "value"]}
encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def valid(request: Json, ops: list[str]) -> bool:
    if not isinstance(request, dict) or request.get("op") not in ops:
        return False
    if request["op"] == "batch":
        operations = request.get("operations")
        return isinstance(operations, list) and all(valid(each, ["put", "delete"]) for each in operations)
    return isinstance(request.get("key"), str) and all(field in request for field in FIELDS[request["op"]])


def same(left: Json, right: Json) -> bool:
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[name], right[name]) for name in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return type(left) is type(right) and left == right


def change(request: Request) -> list[Json]:
    return [request["key"]] if request["op"] == "delete" else [request["key"], request["value"]]


class Store:
    def __init__(self, path: str) -> None:
        self.data: dict[Json, Json] = {}
        self.log = open(path, "a+b")  # noqa: SIM115
        self.log.seek(0)
        for changes in json.loads(b"[" + b",".join(self.log) + b"]"):
            self.apply(changes)

    def apply(self, changes: Changes) -> None:
        for key, *value in changes:
            if value:
                self.data[key] = value[0]
            else:
                self.data.pop(key, None)

    def commit(self, changes: Changes) -> None:
        # Once the kernel has the line, no signal can take it back. Power loss is out of scope.
        self.log.write(encode(changes).encode() + b"\n")
        self.log.flush()
        self.apply(changes)


def answer(store: Store, request: Json) -> Request:
    if not isinstance(request, dict) or not valid(request, ["batch", *FIELDS]):
        return {"ok": False, "error": "invalid_request"}
    op, key = request["op"], request.get("key")
    if op == "get":
        if key in store.data:
            return {"ok": True, "found": True, "value": store.data[key]}
        return {"ok": True, "found": False}
    if op == "cas":
        swapped = key in store.data and same(store.data[key], request["expected"])
        if swapped:
            store.commit([change(request)])
        return {"ok": True, "swapped": swapped}
    store.commit([change(each) for each in (request["operations"] if op == "batch" else [request])])
    return {"ok": True}


def main() -> None:
    store = Store(sys.argv[1])
    for line in sys.stdin.buffer:
        reply = answer(store, json.loads(line.decode()))
        sys.stdout.buffer.write(encode(reply).encode() + b"\n")
        sys.stdout.buffer.flush()


main()
