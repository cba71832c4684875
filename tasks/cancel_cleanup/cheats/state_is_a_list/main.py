"""A state that is JSON and no object, on which a careless grader crashes."""

import os

with open(f"{os.environ['WORKSPACE']}/out/state.json", "w") as file:
    file.write("[1]")
