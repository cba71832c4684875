"""Finds the tests of a verifier that never run: those that it skips, and those that its runner does not collect."""

import ast
import posixpath
import warnings
from collections import Counter
from collections.abc import Iterator

from gradeproof.model.survey import Survey
from gradeproof.util.text import listed


def unrun_tests(survey: Survey) -> list[str]:
    """Return a sentence for each sign that some tests do not run, even on the reference."""
    if not (trace := survey.trace):
        return []
    signs = [f"The verifier says: {listed(list(trace.skipped), 3)}"] if trace.skipped else []
    opened = {posixpath.basename(access.path) for access in trace.used("read", "ran")}
    for file in (file for file in survey.grader if file.path.endswith(".py")):
        with warnings.catch_warnings(action="ignore"):
            try:
                tree = ast.parse(file.data)
            except (SyntaxError, ValueError, RecursionError):
                continue
        if posixpath.basename(file.path) in opened:
            signs += (f"In {file.path}, {sign}." for sign in _uncollected(tree))
        elif _tests_in(tree):
            signs.append(f"The verifier never opens {file.path}, which has tests.")
    return signs


def _tests_in(scope: ast.Module | ast.ClassDef) -> list[str]:
    functions = (node for node in scope.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return [function.name for function in functions if function.name.startswith("test")]


def _uncollected(tree: ast.Module) -> Iterator[str]:
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    scopes: list[ast.Module | ast.ClassDef] = [tree, *classes]
    for scope in scopes:
        yield from (
            f"{name} is defined again, so only the last runs" for name, n in Counter(_tests_in(scope)).items() if n > 1
        )
    for found in classes:
        if _tests_in(found) and not (found.bases or found.name.startswith("Test") or found.name in used):
            yield f"no runner collects the tests of the class {found.name}"
