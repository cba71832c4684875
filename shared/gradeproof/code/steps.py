"""Finds the steps of a shell script that could be left out: commands, options, and lines of a file that it writes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from gradeproof.code.languages import language_of, run_by
from gradeproof.code.mutators.embedded import embedded_in
from gradeproof.code.mutators.grammar import replacing, text_of
from gradeproof.code.mutators.language import Edit
from gradeproof.code.mutators.shell import BLOCKS, GRAMMAR

STATEMENTS = ("command", "redirected_statement", "pipeline", "if_statement", "for_statement", "while_statement")
# Unless its output goes to a file, to leave out one of these changes nothing, or only breaks or hangs the script.
ONLY_READS = re.compile(
    r"(echo|printf|ls|cat|cd|pushd|popd|pwd|grep|head|tail|wc|test|exit|return|true|:|source|\.|read|wait|which|file|"
    r"stat|xxd|hexdump|tree|diff|date|id|whoami|getfacl|less|sort|cut|tr|uniq|column|"
    r"sleep|trap|(timeout \S+ )?tmux|git (status|log|diff|show|reflog$|branch( -[av]+)?$))(\s|$)"
)
TO_FILE = re.compile(r"(?<![\d&])>>? *(?!&|/dev/)\S")
# The corruption probe changes these better, through their values.
DATA = (".json", ".jsonl", ".csv", ".tsv", ".md", ".txt", ".html", ".patch", ".diff")


def steps_of(script: str) -> list[Edit]:
    """Return the edits that each leave out one step: first the commands, then the lines, and then the options."""
    commands, lines, options = list[Edit](), list[Edit](), list[Edit]()
    for node in GRAMMAR.nodes(GRAMMAR.parse(script), script):
        parent, before = node.parent.type if node.parent else "", node.prev_sibling
        is_condition = before is not None and before.type in ("if", "elif")
        if node.type in STATEMENTS and parent in (*BLOCKS, "list") and not is_condition and _writes(node, script):
            commands.append(replacing(node, "command", ":"))
        elif node.type == "heredoc_redirect":
            lines += _lines(node, script)
        if node.type == "command" and _writes(_statement_of(node), script):
            options += _options(node, script)
    return [*commands, *lines, *options]


def _statement_of(node: Node) -> Node:
    return (
        _statement_of(node.parent) if node.parent and node.parent.type in ("pipeline", "redirected_statement") else node
    )


def _writes(node: Node, script: str) -> bool:
    """Return whether a statement may change anything."""
    if node.type == "file_redirect":
        return bool(TO_FILE.match(script, node.start_byte))
    if node.type == "command" and not ONLY_READS.match(text_of(node, script)):
        return True
    is_text = node.type in ("command_substitution", "heredoc_body", "string")
    return not is_text and any(_writes(child, script) for child in node.named_children)


def _options(command: Node, script: str) -> Iterator[Edit]:
    """Leave out each option, and each with the word after it, which may be its value."""
    if run_by(text_of(command.child_by_field_name("name"), script)):
        return
    words = command.children_by_field_name("argument")
    for word, after in zip(words, [*words[1:], None], strict=False):
        if re.match(r"--?\w", option := text_of(word, script)):
            yield replacing(word, "option", "")
            if after and "=" not in option and not text_of(after, script).startswith("-") and after != words[-1]:
                yield Edit("option", word.start_byte, after.end_byte, "")


def _lines(node: Node, script: str) -> Iterator[Edit]:
    """Leave out each line of a here-document that is no program, with the block that it opens."""
    parts = {child.type: child for child in node.children}
    if not (node.parent and {"heredoc_body", "heredoc_end"} <= parts.keys()) or any(embedded_in(node, script)):
        return
    start, end = (script.rfind("\n", 0, parts[name].start_byte) + 1 for name in ("heredoc_body", "heredoc_end"))
    words = re.findall(r"[^\s<>|'\"]+", script[node.parent.start_byte : start])
    if any(word.endswith(DATA) or language_of(word, b"") or word in ("patch", "apply") for word in words):
        return
    lines = list(re.compile(r".*\n").finditer(script, start, end))
    for number, line in enumerate(lines):
        if re.match(r"\s*(?!//|</)[\w/$*@<\"'.[-]", line[0]):
            last = line
            for later in lines[number + 1 :]:
                is_closing = _indent(later[0]) == _indent(line[0]) and re.match(r"\s*(}|\)|</)", later[0])
                if _indent(later[0]) > _indent(line[0]) or (is_closing and last != line):
                    last = later
                if later[0].strip() and _indent(later[0]) <= _indent(line[0]):
                    break
            yield Edit("line", line.start(), last.end(), "")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else -1
