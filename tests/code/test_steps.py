"""The steps of a script that can be left out, and the places where a program breaks a tie."""

import pytest

from gradeproof.code.languages import Source
from gradeproof.code.steps import steps_of
from gradeproof.code.ties import ties_in
from gradeproof.probes.steps.combining import edited

pytestmark = pytest.mark.quick

SCRIPT = """set -e
cd /app; ls -l | grep x; echo é done 2> /dev/null
apt-get install -y nginx
rm -r old && echo gone > log
openssl req -days 365 -out a.crt
cat > site.conf <<'END'
# a comment
server {
    listen 80;
}
END
cat > a.py <<'END'
print(1)
END
"""


def left_out(kind):
    return [SCRIPT[step.start : step.end] for step in steps_of(SCRIPT) if step.operator == kind]


def test_only_what_can_change_something_is_a_step():
    commands = {command.partition("\n")[0] for command in left_out("command")}
    assert {"rm -r old", "openssl req -days 365 -out a.crt", "cat > site.conf <<'END'"} <= commands
    assert not [command for command in commands if command.startswith(("set", "cd", "ls", "echo é", "apt"))]
    assert left_out("option") == ["-r", "-days", "-days 365", "-out"]
    assert left_out("line") == ["server {\n    listen 80;\n}\n", "    listen 80;\n"]


@pytest.mark.parametrize(
    "code",
    [
        "def pick(rows):\n    return max(rows, key=lambda row: row[1])",
        "def pick(rows):\n    return sorted(rows, key=lambda row: -row[1])[0]",
        "def pick(rows):\n    return next(row for row in rows if row[1] == 5)",
        "def pick(rows):\n    for row in rows:\n        if row[1] == 5:\n            return row",
        "def pick(rows):\n    é = n = 0\n    for r in rows:\n        if r[1] > n: é, n = r, r[1]\n    return é",
    ],
)
def test_a_tie_goes_the_other_way_and_nothing_else_changes(code):
    def picks(text):
        exec(text, names := {})
        return names["pick"]([("a", 5), ("b", 1), ("c", 5)])[0], names["pick"]([("a", 1), ("b", 5), ("c", 2)])[0]

    assert (picks(code), picks(edited(code, ties_in(Source("a.py", code))))) == (("a", "b"), ("c", "b"))
    assert len(list(ties_in(Source("solve.sh", f"python3 - <<'END'\n{code}\nEND\n")))) == 1


def test_a_search_whose_order_decides_its_answer_has_no_tie():
    code = "def price(weight):\n    for limit, cost in BANDS:\n        if weight <= limit:\n            return cost"
    assert not list(ties_in(Source("a.py", code)))
