"""Finds what an address names in a module, and gathers the source code behind it."""

from __future__ import annotations

import ast
import difflib
import functools
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .common import LONGEST_SOURCE, Invalid, source_of

MOST_HELPERS = 60


def resolve(module: Any, name: str) -> tuple[Any, str]:
    """Return the callable that a name gives, and an expression for it in the module's namespace.

    The name may have attributes, keys, and calls with literal arguments. A class stands for an instance of it.
    """
    found, written = _evaluated(module, ast.parse(name, mode="eval").body)
    if inspect.isclass(found):
        found, written = _instance(found, written), f"{written}()"
    if not callable(found):
        raise Invalid(f"{name} is not a function; name one that takes a reply and returns its score")
    return found, written


def arguments_of(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    return list(map(ast.literal_eval, call.args)), named


def _evaluated(module: Any, node: Any) -> tuple[Any, str]:
    if isinstance(node, ast.Name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        return _attribute(module, node.id, own), node.id
    if isinstance(node, ast.Call):
        function, written = _evaluated(module, node.func)
        positional, named = arguments_of(node)
        listed = ", ".join(map(ast.unparse, (*node.args, *node.keywords)))
        if not inspect.isclass(function) and named and not positional and _lacks_arguments(function, named):
            # The keywords are settings of the reward function itself, as verl's reward_kwargs are.
            return functools.partial(function, **named), f"__import__('functools').partial({written}, {listed})"
        return function(*positional, **named), f"{written}({listed})"
    holder, written = _evaluated(module, node.value)
    if isinstance(node, ast.Subscript):
        return holder[key := ast.literal_eval(node.slice)], f"{written}[{key!r}]"
    if inspect.isclass(holder) and inspect.isfunction(inspect.getattr_static(holder, node.attr, None)):
        holder, written = _instance(holder, written), f"{written}()"
    return _attribute(holder, node.attr, [name for name in dir(holder) if name[0] != "_"]), f"{written}.{node.attr}"


def _attribute(holder: Any, name: str, names: list[str]) -> Any:
    if not hasattr(holder, name):
        close = difflib.get_close_matches(name, names, 1)
        advice = f"did you mean {close[0]}?" if close else f"it defines {', '.join(names[:12]) or 'none'}"
        raise Invalid(f"has no function {name}; {advice}")
    return getattr(holder, name)


def _lacks_arguments(function: Any, named: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(**named)
    except TypeError:
        return True
    return False


def _instance(kind: Any, written: str) -> Any:
    if _lacks_arguments(kind, {}):
        raise Invalid(f"{written} needs arguments; give them, as in {written}{inspect.signature(kind)}")
    return kind()


def code_of(function: Any) -> Any:
    """Return the plain function behind a partial, a method, a decorator or an object that can be called."""
    while True:
        function = inspect.unwrap(getattr(function, "__func__", function))
        if isinstance(function, functools.partial):
            function = function.func
        elif not inspect.isroutine(function) and inspect.isfunction(type(function).__call__):
            function = type(function).__call__
        else:
            return function


def sources_of(*functions: Any) -> list[str]:
    """Return the source of these functions' modules, and of the helpers that they use from the modules beside those."""
    modules = list(dict.fromkeys(inspect.getmodule(code_of(each)) for each in functions))
    packages = {module.__name__.partition(".")[0] for module in modules if module}
    seen = {id(each): each for each in map(code_of, functions)}
    pending, sources = list(seen.values()), list(map(source_of, modules))
    while pending and len(seen) < MOST_HELPERS:
        for used in _used_by(pending.pop(0)):
            if isinstance(pattern := getattr(used, "pattern", used), str) and len(pattern) < 2000:
                # Only what looks like a pattern or a template is kept, since another value may be a secret.
                sources += [f"_ = {pattern!r}"] if re.search(r"\(.*\)|<.*>|\{.*\}|\.[*+]", pattern) else []
            elif id(used) not in seen and inspect.isfunction(used) and _is_near(used, packages):
                seen[id(used)] = used
                pending.append(used)
                sources += [] if inspect.getmodule(used) in modules else [source_of(used)]
    return [text[:LONGEST_SOURCE] for text in dict.fromkeys(sources) if text]


def _is_near(function: Any, packages: set[str]) -> bool:
    """Return whether a function is the user's own, or of one of these packages."""
    path = getattr(sys.modules.get(function.__module__), "__file__", None) or ""
    return str(function.__module__).partition(".")[0] in packages or "/lib/python" not in path


def _used_by(function: Any) -> Iterator[Any]:
    """Yield the values that a function's code names, and those of its closure."""
    pending, names = list(filter(None, [getattr(function, "__code__", None)])), dict[str, None]()
    while pending:
        code = pending.pop()
        names.update(dict.fromkeys(code.co_names))
        pending += filter(inspect.iscode, code.co_consts)
    space = getattr(function, "__globals__", {})
    values = [space[name] for name in names if name in space]
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):
            values.append(cell.cell_contents)
    for value in values:
        if inspect.ismodule(value):
            yield from (found for name in names if inspect.isfunction(found := vars(value).get(name)))
        elif isinstance(value, str) or type(value).__name__ == "Pattern":
            yield value
        elif callable(value) and not inspect.isclass(value) and not type(value).__module__.startswith("unittest"):
            yield code_of(value)
