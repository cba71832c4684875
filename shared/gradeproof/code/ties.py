"""Finds the places where a program picks one of several equal choices, and makes it pick the last and not the first."""

import ast
import re
from collections.abc import Iterator

from gradeproof.code.languages import Source, language_in
from gradeproof.code.mutators.language import Edit, python_span, python_tree

ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
OTHER_SIDE = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
# As in `if (cost < best) { best = cost`.
KEEPS_BEST = re.compile(r"\bif \([^(){};]*?[\w\]] (?P<sign>[<>]=?) (?P<best>\w+)\)[^}]{0,200}?\b(?P=best) = ")


def ties_in(source: Source) -> Iterator[Edit]:
    """Yield the edits for a Python or JavaScript file, or for the programs within a shell script."""
    if (language := language_in(source.path, source.text)) == "shell":
        from gradeproof.code.mutators.shell import programs_in

        for program in programs_in(source.text):
            yield from filter(None, map(program.in_script, _ties(program.language, program.text)))
    else:
        yield from _ties(language, source.text)


def _ties(language: str | None, text: str) -> Iterator[Edit]:
    if language == "python":
        yield from _in_python(text)
    elif language == "javascript":
        for found in re.finditer(r"\.find(?=(Index)?\(.{0,40}=>)", text):
            yield Edit("tie", *found.span(), ".findLast")
        for found in KEEPS_BEST.finditer(text):
            yield Edit("tie", *found.span("sign"), OTHER_SIDE[found["sign"]])


def _in_python(text: str) -> Iterator[Edit]:
    if not (tree := python_tree(text)):
        return
    span = python_span(text)
    for node in ast.walk(tree):
        if items := _searched(node):
            start, end = span(items)
            yield Edit("tie", start, end, f"list({text[start:end]})[::-1]")
        elif isinstance(node, ast.If):
            for test in _keeps_best(node):
                start, end = span(test.left)[1], span(test.comparators[0])[0]
                yield Edit("tie", start, end, re.sub("[<>]=?", lambda sign: OTHER_SIDE[sign[0]], text[start:end]))


def _searched(node: ast.AST) -> ast.expr | None:
    """Return the items of which a node takes the first that fits, or the best by a key."""
    if isinstance(node, ast.For):
        return node.iter if _is_search(node) else None
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
        first, has_key = node.args[0], any(keyword.arg == "key" for keyword in node.keywords)
        if node.func.id in ("min", "max", "sorted") and has_key and len(node.args) == 1:
            return first
        if node.func.id == "next" and isinstance(first, ast.GeneratorExp):
            tests = first.generators[0].ifs
            return first.generators[0].iter if tests and not any(map(_has_ordering, tests)) else None
    return None


def _is_search(loop: ast.For) -> bool:
    """Return whether a loop only looks for a match, and ends at the first. A search for a limit needs its order."""
    *before, last = loop.body
    if not all(isinstance(line, ast.Assign) and isinstance(line.targets[0], ast.Name | ast.Tuple) for line in before):
        return False
    if isinstance(last, ast.For):
        return _is_search(last)
    if not isinstance(last, ast.If) or last.orelse or _has_ordering(last.test):
        return False
    end = last.body[-1]
    is_answer = isinstance(end, ast.Return) and end.value is not None and not isinstance(end.value, ast.Constant)
    return is_answer or (len(last.body) > 1 and bool(re.match(r"break|(raise System|sys\.)?[Ee]xit", ast.unparse(end))))


def _has_ordering(test: ast.expr) -> bool:
    return any(isinstance(node, ORDERINGS) for node in ast.walk(test))


def _keeps_best(branch: ast.If) -> Iterator[ast.Compare]:
    """Yield each comparison with a variable that the branch then sets, together with what won."""
    names = (node for line in branch.body for node in ast.walk(line) if isinstance(node, ast.Name))
    stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    for test in ast.walk(branch.test):
        if isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], ORDERINGS):
            sides = (test.left, *test.comparators)
            has_limit = any(isinstance(side, ast.Constant) for side in sides)
            if not has_limit and any(ast.unparse(side).partition("[")[0] in stored for side in sides):
                yield test
