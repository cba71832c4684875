"""The mutation operators for JavaScript."""

from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Node

from gradeproof.code.mutators.c_family import CONSTANTS, OPERATORS, PARTS, STATEMENTS
from gradeproof.code.mutators.grammar import Grammar, replacing, swaps, text_of
from gradeproof.code.mutators.language import Edit

# Methods that return a changed form of their object, and functions that do so for their argument.
METHODS = "trim trimStart trimEnd toLowerCase toUpperCase filter sort reverse slice replace replaceAll padStart padEnd"
FUNCTIONS = "Math.abs Math.floor Math.ceil Math.round Math.trunc Math.min Math.max Number parseInt parseFloat"


def _calls(node: Node, text: str) -> Iterator[Edit]:
    """Leave out a call, a sort's comparison, or a loop's first or last round."""
    if node.type == "for_in_statement" and (items := node.child_by_field_name("right")) and items.type == "identifier":
        yield from (replacing(items, "loop", f"{text_of(items, text)}.slice({cut})") for cut in ("1", "0, -1"))
    function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    if node.type != "call_expression" or not function or not arguments:
        return
    method = text_of(function.child_by_field_name("property"), text)
    if method in METHODS.split():
        yield replacing(node, "call", text_of(function.child_by_field_name("object"), text))
    if method == "sort":
        yield replacing(arguments, "call", "()")
    if text_of(function, text) in FUNCTIONS.split():
        values = arguments.named_children[: None if method in ("min", "max") else 1]
        yield from (replacing(node, "call", f"({text_of(each, text)})") for each in values)


MUTATOR = Grammar(
    tree_sitter_javascript.language,
    {
        **OPERATORS,
        "comparison": OPERATORS["comparison"] | swaps("=== !== <= >=, !== === < >"),
        "condition": OPERATORS["condition"] | swaps("?? ||"),
    },
    names=swaps(
        "min max, max min, floor ceil round, ceil floor, round floor ceil, trunc round, some every, every some, "
        "toLowerCase toUpperCase, toUpperCase toLowerCase, startsWith endsWith includes, endsWith startsWith, "
        "indexOf lastIndexOf, lastIndexOf indexOf, trim trimStart trimEnd, replaceAll replace, push unshift, "
        "shift pop, pop shift, padStart padEnd, parseFloat parseInt, Number parseInt"
    ),
    numbers=("number",),
    strings=("string_fragment",),
    ignored=r"""import\s|require\(|new \w*Error\(|console\.(error|warn)\(|["'](use strict|utf-?8)["']|require\.main""",
    replaced=STATEMENTS | CONSTANTS | {"throw_statement": (";",)},
    parts=PARTS | {"ternary_expression": ("consequence", "alternative")},
    conditions={"if_statement": ("(true)", "(false)"), "while_statement": ("(false)",)},
    extra=_calls,
)
