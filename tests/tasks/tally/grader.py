import json

from gradeproof import Case, Rounds


class Tally(Rounds):
    def before_rounds(self, case, workspace):
        workspace.write({"in/numbers.json": json.dumps(case.data)})
        workspace.mkdir("out")


drive = Tally().drive


def cases(rng):
    yield Case("mixed", [7, 7, -3, int(rng.integers(10, 1000)), 2])


def valid(case):
    return len(case.data) > 0 and all(type(number) is int for number in case.data)


def is_right(played):
    numbers = played.case.data
    expected = {"count": len(numbers), "total": sum(numbers)}
    return played.after.json_object("out/summary.json") == expected


def require_right(played):
    if not is_right(played):
        raise ValueError("the summary is wrong")


def judge(case, journal):
    (played,) = Tally.played(case, journal)
    yield played.check("summary", "summary", require_right)
