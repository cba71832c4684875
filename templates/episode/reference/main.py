import json


def send(text: str, key: str) -> bool:
    print(json.dumps({"tool": "send", "arguments": {"text": text, "key": key}}), flush=True)
    return bool(json.loads(input())["result"]["ok"])


for number, text in enumerate(json.loads(input())["task"]["messages"]):
    key = str(number)
    while not send(text, key):
        pass
print(json.dumps({"finish": True}))
