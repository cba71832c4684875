"""Blind spots of tasks whose answer is a SQL query."""

from support import codes, proven, reproduced

PROMPT = "Write `/app/big.sql`, a query that gives the `id` of each row of `gifts` whose `amount` is 50 or more."
SOLVE = "echo 'SELECT id FROM gifts WHERE amount >= 50;' > big.sql"
CHECK = """
    import sqlite3
    amounts = {}
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE gifts (id INTEGER PRIMARY KEY, amount INTEGER NOT NULL)")
    db.executemany("INSERT INTO gifts VALUES (?, ?)", enumerate(amounts, 1))
    db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_PRAGMA))
    rows = db.execute(open("/app/big.sql").read()).fetchall()
    assert sorted(rows) == [(n,) for n, amount in enumerate(amounts, 1) if amount >= 50]
"""


def gifts(make, amounts):
    return make(PROMPT, {}, SOLVE, "python3 -I /tests/check.py", {"check.py": CHECK.format(amounts)})


def test_a_limit_that_no_row_is_on_gets_a_database_as_its_witness(ask, make):
    asked = ask(gifts(make, [5, 20, 70, 90]), "blind-spot")
    (text,) = asked.questions.values()
    assert "INSERT INTO gifts VALUES (1, 50);\n  reference  [[1]]\n  candidate  []" in text
    result = asked.ruled("wrong")
    assert proven(result) == ["blind-spot"]
    (row,) = result["findings"][0]["witness"]["data"]["rows"]
    assert (row[0], row[1][1]) == ("gifts", 50)
    graded = reproduced(result["findings"][0])
    assert (graded["score"], graded["witness"]["holds"]) == (1, True)


def test_tests_with_a_row_on_each_side_of_the_limit_are_clean(audit, make):
    result = audit(gifts(make, [5, 49, 50, 51, 90]), "blind-spot")
    assert (result["verdict"], codes(result)) == ("clean", []) and result["mutants"]
