"""Mutants in each language, checked by that language's own parser where that is at hand."""

import ast
import sqlite3
import subprocess

import pytest

from gradeproof.code.languages import Source
from gradeproof.code.mutators import constants_of, language_of, mutants_of
from gradeproof.formats.oracle import UNVIABLE

pytestmark = pytest.mark.quick


def new_lines(path, text, **fields):
    mutants = mutants_of(Source(path, text, **fields))
    return {line[1:].strip() for each in mutants for line in each.diff.splitlines() if line.startswith("+")}


@pytest.mark.parametrize(
    ("path", "text", "some"),
    [
        ("a.js", "y = '\xe9' + a < 3;", {"y = '\xe9' + a <= 3;", "y = '\xe9' + a < 4;", "y = 'x' + a < 3;", ";"}),
        ("a.js", "if (a && !b) f();", {"if (a || !b) f();", "if (a && b) f();", "if (a) f();", "if (true) f();"}),
        ("a.js", "y = Math.floor(s.trim());", {"y = Math.ceil(s.trim());", "y = Math.floor(s);", "y = (s.trim());"}),
        ("a.c", "int y = a % 3u ? floor(b) : 0;", {"int y = a / 3u ? floor(b) : 0;", "int y = floor(b);"}),
        ("a.c", "int y = floor(2.0);", {"int y = ceil(2.0);", "int y = floor(2.2);"}),
        ("a.sh", "sort -rn f | head -n 3", {"sort -n f | head -n 3", "sort -rn f | cat", "sort -rn f | tail -n 3"}),
        ("a.sh", "[ $a -lt 3 ] && b", {"[ $a -le 3 ] && b", "[ $a -lt 2 ] && b", "[ $a -lt 3 ] || b"}),
        ("a.sh", 'mv "$a" b', {'cp "$a" b', "mv $a b"}),
        ("a.py", "for n in row:\n    f(n)", {"for n in row[1:]:", "for n in row[:-1]:"}),
        ("a.js", "for (const n of row) f(n);", {"for (const n of row.slice(1)) f(n);"}),
        ("a.sh", "awk '$2 > 5' f", {"awk '$2 >= 5' f", "awk '$3 > 5' f"}),
        (
            "a.sql",
            "SELECT sum(a) FROM t WHERE b >= 2;",
            {"SELECT AVG(a) FROM t WHERE b >= 2;", "SELECT sum(a) FROM t ;"},
        ),
        ("a.sql", ".mode csv\nSELECT a FROM t ORDER BY a, b DESC;", {"SELECT a FROM t ORDER BY a;"}),
    ],
)
def test_each_language_gets_its_slips(path, text, some):
    assert some <= new_lines(path, f"{text}\n")


def test_the_language_comes_from_the_shebang_or_else_the_suffix():
    sources = [("run", "#!/usr/bin/env node\n"), ("a.sh", "#!/usr/bin/python3.11\n"), ("q.sql", ""), ("a.txt", "1 < 2")]
    assert [language_of(Source(*each)) for each in sources] == ["javascript", "python", "sql", None]


def test_every_sql_mutant_is_accepted_by_sqlite():
    query = (
        "select distinct t.a, round(avg(t.b * 2), 1), coalesce(u.c, 'none') from t left outer join u on t.a = u.a\n"
        "where t.b is not null and not t.a in (1, 2) group by t.a having count(*) > 0 order by 2 desc, t.a limit 3"
    )
    database = sqlite3.connect(":memory:")
    database.executescript("create table t(a, b); create table u(a, c);")
    mutants = list(mutants_of(Source("q.sql", query)))
    assert len({each.text for each in mutants}) == len(mutants) > 30
    for each in mutants:
        database.execute(each.text)


@pytest.mark.parametrize(
    "script",
    [
        "python3 - 7 <<'EOF'\nprint('$a' if 2 < 3 else \"b\")\nEOF\n",
        "a=$(printf '$a')\ncd . && python3 <<EOF\nprint('$a' if 2 < 3 else \"\\$b\")\nEOF\n",
        "python3 <<-EOF | cat\n\tif 2 < 3:\n\t    print('\\$a')\n\tEOF\n",
        "cat <<'EOF' | python3\nprint('$a' if 2 < 3 else 'b')\nEOF\n",
        "cat > run.py <<'EOF'\nprint('$a' if 2 < 3 else 'b')\nEOF\npython3 run.py\n",
        'n=3\npython3 -c "print(\\"\\$a\\" if 2 < $n else \'b\')"\n',
        'python3 -c \'print("$a" if 2 < 3 else "b")\'\n',
    ],
)
def test_a_program_within_a_script_is_mutated_in_its_own_language(script, tmp_path):
    def run(text):
        return subprocess.run(["bash", "-c", text], cwd=tmp_path, capture_output=True, text=True)

    mutants = [each for each in mutants_of(Source("solve.sh", script)) if each.operator in ("comparison", "constant")]
    flipped = next(each for each in mutants if "2 > " in each.text)
    assert run(script).stdout == "$a\n" != run(flipped.text).stdout
    for each in (flipped, *[each for each in mutants if "a" in each.code or "x" in each.code][:3]):
        assert not run(each.text).stderr


def test_other_embedded_languages_are_mutated_and_data_is_not():
    assert "node -e 'f(a <= b)'" in new_lines("s.sh", "node -e 'f(a < b)'\n")
    assert 'sqlite3 x.db "select MIN(a) from t"' in new_lines("s.sh", 'sqlite3 x.db "select max(a) from t"\n')
    assert new_lines("s.sh", "python3 run.py <<EOF\n1 < 2\nEOF\n") == {":"}
    assert constants_of(Source("s.sh", "head -n 5\nnode -e 'f(1.5, \"k\")'\n")) == [5, 1.5, "k"]


def test_only_what_the_reference_changed_is_mutated_and_each_hunk_is_reverted():
    earlier = "a = 1\nb = 10\nc = 20\nd = 30\n# old\n"
    text = "a = 5\nb = 10\nd = 30\n# new\n"
    mutants = list(mutants_of(Source("m.py", text, earlier=earlier)))
    reverted = [each.text for each in mutants if each.operator == "revert"]
    assert reverted == [text.replace("5", "1"), text.replace("d =", "c = 20\nd =")]
    assert {each.code for each in mutants[2:]} == {"4", "6", "pass"}
    assert all(ast.parse(each.text) for each in mutants)
    assert new_lines("m.py", "a = 5\n", earlier="a = 1\n") == {"a = 4", "a = 6", "pass"}
    assert new_lines("m.go", "b\nx\nd\n", earlier="a\nx\nc\n") == {"a", "c"}


@pytest.mark.parametrize(
    ("path", "text", "equivalent", "real"),
    [
        ("a.py", "y = len(a) == 0", "y = len(a) <= 0", "y = len(a) >= 0"),
        ("a.py", "y = a % 2 == 1", "y = a % 2 >= 1", "y = a % 2 <= 1"),
        ("a.py", "y = a[0:n]", "y = a[:n]", "y = a[0:]"),
        ("a.py", "y = sorted(list(a))", "y = sorted(a)", "y = list(a)"),
        ("a.py", "if a < b: a = b", "if a <= b: a = b", "if a > b: a = b"),
        ("a.py", "for a in b: f(); continue", "for a in b: f(); pass", "for a in b: f(); break"),
        ("a.py", "if __name__ == '__main__': f()", "if True: f()", "if __name__ == '__main__': pass"),
        ("a.js", "y = a.length > 0", "y = a.length != 0", "y = a.length >= 0"),
    ],
)
def test_a_plainly_equivalent_mutant_is_not_made(path, text, equivalent, real):
    assert new_lines(path, f"{text}\n") & {equivalent, real} == {real}


@pytest.mark.parametrize(
    "error",
    [
        "ReferenceError: y is not defined",
        "a.sh: line 1: syntax error near unexpected token `then'",
        'a.sh: 1: Syntax error: "then" unexpected',
        "a.c:1:21: error: 'y' undeclared (first use in this function)",
        "Parse error near line 1: no such column: y",
    ],
)
def test_a_compile_error_is_unviable_and_a_failed_assertion_is_not(error):
    assert UNVIABLE.search(error) and not UNVIABLE.search("AssertionError: expected 3, got error: 4")
