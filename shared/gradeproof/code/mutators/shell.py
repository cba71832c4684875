"""The mutation operators for shell scripts, whose embedded programs are mutated in their own languages."""

import re
from collections.abc import Iterator
from typing import Any

import tree_sitter_bash
from tree_sitter import Node

from gradeproof.code.mutators.embedded import Embedded, embedded_in
from gradeproof.code.mutators.grammar import Grammar, near_numbers, replacing, swaps, text_of
from gradeproof.code.mutators.language import Edit, mutator_for

# The one-letter options of each program that change its answer.
OPTIONS = {"sort": "nrufgh", "grep": "ivwxF", "uniq": "cdui", "tr": "sd", "read": "r", "jq": "rS", "echo": "n"}
SLIPS_IN_AWK = swaps("< <=, <= <, > >=, >= >, == !=, != ==, += =, && ||, || &&")
VARIABLE = re.compile(r'"\$(\w+|@|\{\w+\})"')  # Without its quotes, it is split at spaces.
STATEMENTS = ("command", "redirected_statement", "pipeline", "variable_assignment")
BLOCKS = ("program", "do_group", "compound_statement", "if_statement", "else_clause", "elif_clause", "case_item")


def _commands(node: Node, text: str) -> Iterator[Edit]:
    parent, before = node.parent.type if node.parent else None, node.prev_sibling
    is_test = before is not None and before.type in ("if", "elif")
    if is_test:
        yield from (replacing(node, "condition", code) for code in ("true", "false"))
    elif node.type in STATEMENTS and parent in BLOCKS:
        yield replacing(node, "statement", ":")
    if node.type == "command" and before and before.type == "|":
        yield replacing(node, "call", "cat")
    if node.type == "!" or (node.type in ("&&", "||") and parent == "list"):
        yield replacing(node, "condition", {"!": "", "&&": "||", "||": "&&"}[node.type])
    if node.type == ">>" and parent == "file_redirect":
        yield replacing(node, "call", ">")
    if node.type == "string" and parent in ("command", "for_statement") and VARIABLE.fullmatch(text_of(node, text)):
        yield replacing(node, "quoting", text_of(node, text)[1:-1])
    if node.type == "command":
        program = text_of(node.child_by_field_name("name"), text)
        for argument in node.children_by_field_name("argument"):
            yield from _argument(program, argument, text_of(argument, text))


def _argument(program: str, node: Node, word: str) -> Iterator[Edit]:
    if re.fullmatch(r"-[a-zA-Z]+", word):
        shorter = (word.replace(letter, "") for letter in OPTIONS.get(program, "") if letter in word)
        yield from (replacing(node, "call", "" if each == "-" else each) for each in shorter)
    elif number := re.fullmatch(r"(-[a-z]|\+)(\d{1,9})", word):
        yield from (replacing(node, "constant", number[1] + other) for other in near_numbers(number[2]))
    elif program == "sed" and (flag := re.search(r"(?<=[/|#])g(?=['\"]?$)", word)):
        yield Edit("call", node.start_byte + flag.start(), node.start_byte + flag.end(), "")
    elif program in ("awk", "gawk", "mawk", "jq") and node.type == "raw_string":
        for token in re.finditer(r'"(?:\\.|[^"])*"|[<>=!+]=|[<>]+|&&|\|\||\b\d{1,9}(\.\d+)?\b', word):
            kind = "constant" if token[0][0].isdigit() else "comparison"
            others = near_numbers(token[0]) if kind == "constant" else SLIPS_IN_AWK.get(token[0], ())
            yield from (Edit(kind, node.start_byte + token.start(), node.start_byte + token.end(), x) for x in others)


GRAMMAR = Grammar(
    tree_sitter_bash.language,
    {
        "comparison": swaps(
            "-lt -le -gt, -le -lt -ge, -gt -ge -lt, -ge -gt -le, -eq -ne -ge, -ne -eq, -z -n, -n -z, = !=, == !=, "
            "!= ==, < <= >, <= <, > >= <, >= >"
        ),
        "arithmetic": swaps("+ -, - +, * +, / *, % /, += -=, -= +=, ++ --, -- ++, ## #, %% %, // /"),
        "condition": swaps("&& ||, || &&, -a -o, -o -a"),
    },
    names=swaps("head tail, tail head, mv cp, break continue, continue break"),
    numbers=("number",),
    strings=(),
    ignored=r"(set|trap|sleep|apt|apt-get|pip3?|npm)\s.*\Z|exit 0\Z|(echo|printf)\s.*>&2\Z|\d*>&\d|2>",
    extra=_commands,
)


def commands_of(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each simple command that is not within another."""
    stack = [GRAMMAR.parse(text).root_node]
    while stack:
        if (node := stack.pop()).type == "command":
            yield node.start_byte, node.end_byte
        else:
            stack += node.children[::-1]


def programs_in(text: str) -> Iterator[Embedded]:
    return (each for node in GRAMMAR.nodes(GRAMMAR.parse(text), text) for each in embedded_in(node, text))


class Shell:
    def edits(self, text: str) -> Iterator[Edit]:
        for program in programs_in(text):
            yield from filter(None, map(program.in_script, mutator_for(program.language).edits(program.text)))
        yield from GRAMMAR.edits(text)

    def constants(self, text: str) -> list[Any]:
        inner = (mutator_for(program.language).constants(program.text) for program in programs_in(text))
        return [*GRAMMAR.constants(text), *(constant for constants in inner for constant in constants)]

    def shape(self, text: str) -> object | None:
        return GRAMMAR.shape(text)


MUTATOR = Shell()
