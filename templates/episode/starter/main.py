import json

task = json.loads(input())["task"]
print(json.dumps({"finish": True}))
