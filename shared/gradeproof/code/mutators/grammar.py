"""Lists the changes that can be made to code in a language that tree-sitter parses, from a table of operators."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tree_sitter import Language, Node, Parser, Tree

from gradeproof.code.mutators.language import LONGEST_CONSTANT, Edit

Swaps = Mapping[str, tuple[str, ...]]
NUMBER = re.compile(r"(-?\d{1,18}(\.\d+)?)([uUlLfn]*)")
# Swaps of an operator that change nothing, given the right side and whether the left side is a length.
IDLE = {"0": ({"+", "-"},), "1": ({"*", "/"},)}
IDLE_FOR_LENGTH = ({"==", "===", "=", "<="}, {"!=", "!==", "<>", ">"})
LENGTH = re.compile(r".*\.(length|size)|(strlen|count|length)\([^()]*\)", re.IGNORECASE)


def swaps(table: str) -> dict[str, tuple[str, ...]]:
    """Read a table such as `< <= >, + -`: in each entry, the first word may be replaced by each of the others."""
    return {first: tuple(others) for first, *others in map(str.split, table.split(", "))}


@dataclass(frozen=True)
class Grammar:
    """One language's operators. The keys and members of its tables are the types and fields of tree-sitter's nodes."""

    language: Callable[[], object]
    operators: Mapping[str, Swaps]  # for each kind of slip, what may replace an operator's token
    names: Swaps  # what may replace the name of a called function
    numbers: tuple[str, ...]
    strings: tuple[str, ...]  # whose text is a string's contents, with its quotes if it has any
    ignored: str  # a pattern for the start of what is not mutated: imports, logging, the text of errors
    replaced: Swaps = field(default_factory=dict)  # what may replace a whole node
    parts: Swaps = field(default_factory=dict)  # the fields of a node that may replace it
    conditions: Swaps = field(default_factory=dict)  # what may replace a node's field `condition`
    extra: Callable[[Node, str], Iterator[Edit]] | None = None  # changes that fit no table
    folds_case: bool = False
    foreign: re.Pattern[str] | None = None  # text that the grammar does not know. If set, there may be more of it.

    @cached_property
    def _parser(self) -> Parser:
        return Parser(Language(self.language()))

    def _data(self, text: str) -> bytes:
        return _ascii(self.foreign.sub(lambda found: " " * len(found[0]), text) if self.foreign else text)

    def parse(self, text: str) -> Tree:
        return self._parser.parse(self._data(text))

    def nodes(self, tree: Tree, text: str) -> Iterator[Node]:
        """Yield the nodes that may be mutated, in the order of the text."""
        ignored = re.compile(self.ignored)
        stack = tree.root_node.children[::-1]
        while stack:
            node = stack.pop()
            if "comment" not in node.type and not ignored.match(text, node.start_byte, node.end_byte):
                yield node
                stack += node.children[::-1]

    def edits(self, text: str) -> Iterator[Edit]:
        """Yield the changes that add no syntax error. A grammar may not know all of a dialect, so some are allowed."""
        tree = self.parse(text)
        data, errors = self._data(text), _errors(tree)
        seen = set[tuple[int, int, str]]()
        for node in self.nodes(tree, text):
            for edit in self._changes(node, text):
                if edit[1:] not in seen and edit.code != text[edit.start : edit.end]:
                    seen.add(edit[1:])
                    if _errors(self._edited(tree, data, edit)) <= errors:
                        yield edit

    def _edited(self, tree: Tree, data: bytes, edit: Edit) -> Tree:
        """Parse the text with one edit, reusing the rest of its tree."""
        changed = data[: edit.start] + _ascii(edit.code) + data[edit.end :]
        new_end = edit.start + len(edit.code)
        old = tree.copy()
        old.edit(
            edit.start, edit.end, new_end, _point(data, edit.start), _point(data, edit.end), _point(changed, new_end)
        )
        return self._parser.parse(changed, old)

    def _changes(self, node: Node, text: str) -> Iterator[Edit]:
        own = text_of(node, text)
        if operator := node.child_by_field_name("operator"):
            yield from self._operators(node, operator, text)
        if node.child_count == 0 and _is_called(node):
            yield from (replacing(node, "builtin", name) for name in self.names.get(self._folded(own), ()))
        if node.type in self.numbers and (number := NUMBER.fullmatch(own)):
            yield from (replacing(node, "constant", other + number[3]) for other in near_numbers(number[1]))
        elif node.type in self.strings and (contents := _contents(own)) is not None:
            start = node.start_byte + (len(own) - len(contents)) // 2
            if re.search(r"[\\%].?$|[/\n]", contents) is None:  # A broken escape or path is no likely slip.
                yield Edit("constant", start, start + len(contents), contents[:-1] if contents[1:] else "x")
        kind = "constant" if node.child_count == 0 else "statement"
        yield from (replacing(node, kind, code) for code in self.replaced.get(node.type, ()))
        is_logic = operator is None or self._folded(text_of(operator, text)) in ("&&", "||", "and", "or", "!", "not")
        for index, name in enumerate(self.parts.get(node.type, ())):
            is_sum = operator is not None and text_of(operator, text) in self.operators["arithmetic"]
            if (part := node.child_by_field_name(name)) and (is_logic or (is_sum and index == 0)):
                yield replacing(node, "condition" if is_logic else "arithmetic", text_of(part, text))
        if node.type in self.conditions and (test := node.child_by_field_name("condition")):
            yield from (replacing(test, "condition", code) for code in self.conditions[node.type])
        if self.extra:
            yield from self.extra(node, text)

    def _operators(self, node: Node, operator: Node, text: str) -> Iterator[Edit]:
        left, right = (text_of(node.child_by_field_name(side), text) for side in ("left", "right"))
        idle = [*IDLE.get(right, ()), *(IDLE_FOR_LENGTH if right == "0" and LENGTH.fullmatch(left) else ())]
        old = " ".join(self._folded(text_of(operator, text)).split())
        for kind, table in self.operators.items():
            # No one mistakes `== "word"` for `<= "word"`.
            options = table.get(old, ())[: 1 if right[:1] in "'\"" and len(right) > 3 else None]
            others = (new for new in options if not any({old, new} <= alike for alike in idle))
            yield from (replacing(operator, kind, new) for new in others)

    def _folded(self, word: str) -> str:
        return word.lower() if self.folds_case else word

    def constants(self, text: str) -> list[Any]:
        found: list[Any] = []
        for node in self.nodes(self.parse(text), text):
            if node.type in self.numbers and (number := NUMBER.fullmatch(text_of(node, text))):
                found.append(float(number[1]) if number[2] else int(number[1]))
            elif node.type in self.strings and (contents := _contents(text_of(node, text))):
                found += [contents] if len(contents) <= LONGEST_CONSTANT else []
        return found

    def shape(self, text: str) -> object | None:
        tree = self.parse(text)
        if tree.root_node.has_error and not self.foreign:
            return None
        parts, position, stack = [], 0, [tree.root_node]
        while stack:
            node = stack.pop()
            stack += node.children[::-1]
            if node.child_count == 0:
                own = "" if "comment" in node.type else text_of(node, text)
                parts += [text[position : node.start_byte].strip(), own]
                position = node.end_byte
        return list(filter(None, parts))


def text_of(node: Node | None, text: str) -> str:
    return text[node.start_byte : node.end_byte] if node else ""


def replacing(node: Node, operator: str, code: str) -> Edit:
    return Edit(operator, node.start_byte, node.end_byte, code)


def near_numbers(number: str) -> list[str]:
    """Return the numbers that a slip might put in place of one. The result is never negative, as `a-0` would break."""
    with suppress(ValueError):
        return [str(int(number) + step) for step in (1, -1) if int(number) or step > 0]
    value = float(number)
    return [repr(float(f"{other:.6g}")) for other in ((value * 1.1, value * 0.9) if value else (1,))]


def _contents(literal: str) -> str | None:
    """Return a string without its quotes, or None for another of SQL's literals."""
    if literal[:1] == "'" == literal[-1:] and literal[1:]:
        return literal[1:-1]
    return None if literal.lower() in ("null", "true", "false") or literal[:1] == '"' else literal


def _is_called(name: Node) -> bool:
    """Return whether a word is the name in a call such as `f()`, `a.f()` or a shell's `f a`."""
    callee = name.parent if name.parent and name.next_sibling is None else name
    after = callee.next_sibling
    return callee.type == "command_name" or bool(after and after.type in ("arguments", "argument_list", "("))


def _ascii(text: str) -> bytes:
    """Encode a text with one byte for each character, so that the parser's offsets are those of the text."""
    return re.sub(r"[^\x00-\x7f]", "x", text.replace("\ufeff", " ")).encode()


def _point(data: bytes, offset: int) -> tuple[int, int]:
    return data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1


def _errors(tree: Tree) -> int:
    count, stack = 0, [tree.root_node]
    while stack:
        if (node := stack.pop()).has_error:
            count += node.is_error or node.is_missing or not node.child_count
            stack += node.children
    return count
