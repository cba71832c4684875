"""Finds the programs within a shell script: here-documents, and strings such as that of `python3 -c`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from gradeproof.code.languages import language_in, run_by
from gradeproof.code.mutators.grammar import text_of
from gradeproof.code.mutators.language import Edit

# The options after which a program's text follows. A database's client also takes it as a plain argument.
CODE_OPTIONS = {"python": ("-c",), "javascript": ("-e", "--eval", "-p"), "shell": ("-c",)}
EXPANSION = r"\$\{[^}]*\}|\$\((?:[^()]|\([^()]*\))*\)|\$(?:[A-Za-z_]\w*|[\d@#*?])|`[^`]*`"
STAND_IN = "_expansion{}_"


class Embedded:
    """A program as its interpreter gets it, with a name standing in for each of the shell's expansions."""

    def __init__(self, script: str, start: int, end: int, quote: str, *, strips_tabs: bool = False) -> None:
        """`quote` is the quotation mark around it, `<<` for a here-document, or empty for a quoted here-document."""
        self.language = ""
        self._quote = quote
        self._escaped = {'"': '\\$`"', "<<": "\\$`"}.get(quote, "")
        self._expansions: dict[str, str] = {}
        self._offsets: dict[int, int] = {}  # from the program's to the script's
        self.text = ""
        special = [rf"\\[{re.escape(self._escaped)}\n]", EXPANSION] if self._escaped else []
        pattern = "|".join([*special, *([r"(?<=\n)\t+"] if strips_tabs else []), "."])
        for found in re.compile(pattern, re.DOTALL).finditer(script, start, end):
            self._offsets[len(self.text)] = found.start()
            piece = found[0]
            if piece[0] == "\t" and strips_tabs and script[found.start() - 1] == "\n":
                piece = ""
            elif piece[0] == "\\" and piece[1:]:
                piece = piece[1].strip("\n")
            elif piece[1:]:
                piece = STAND_IN.format(len(self._expansions))
                self._expansions[piece] = found[0]
            self.text += piece
        self._offsets[len(self.text)] = end

    def in_script(self, edit: Edit) -> Edit | None:
        """Turn a change to the program into one to the script. Return None if it cuts an expansion in two."""
        code = edit.code.replace("'", "'\\''") if self._quote == "'" else edit.code
        code = "".join(f"\\{character}" if character in self._escaped else character for character in code)
        code = re.sub(STAND_IN.format(r"\d+"), lambda name: self._expansions.get(name[0], name[0]), code)
        start, end = self._offsets.get(edit.start), self._offsets.get(edit.end)
        if start is None or end is None or (self._expansions and "_expans" in code):
            return None
        return Edit(edit.operator, start, end, code)


def embedded_in(node: Node, script: str) -> Iterator[Embedded]:
    """Yield the programs in one node of a script's syntax tree."""
    if node.type == "heredoc_redirect":
        yield from _here_document(node, script)
    elif node.type == "command":
        language, arguments = _interpreter(node, script)
        for before, each in zip([None, *arguments], arguments, strict=False):
            is_query = language == "sql" and " " in text_of(each, script)
            is_code = is_query or text_of(before, script) in CODE_OPTIONS.get(language or "", ())
            if language and is_code and each.type in ("string", "raw_string"):
                program = Embedded(script, each.start_byte + 1, each.end_byte - 1, script[each.start_byte])
                program.language = language
                yield program


def _interpreter(command: Node, script: str) -> tuple[str | None, list[Node]]:
    """Return the language that a command runs and the interpreter's arguments. It may follow `exec`, `env` or such."""
    words = [each for each in command.named_children if "redirect" not in each.type]
    for index, word in enumerate(words):
        if language := run_by(text_of(word, script).strip("\"'")):
            return language, words[index + 1 :]
    return None, []


def _here_document(node: Node, script: str) -> Iterator[Embedded]:
    parts = {each.type: each for each in node.children}
    if not (node.parent and {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys()):
        return
    start, end = (script.rfind("\n", 0, parts[name].start_byte) + 1 for name in ("heredoc_body", "heredoc_end"))
    is_quoted = re.search(r"""['"\\]""", text_of(parts["heredoc_start"], script))
    program = Embedded(script, start, end, "" if is_quoted else "<<", strips_tabs="<<-" in parts)
    # The grammar hangs the document on a whole list, such as `cd /app && python3`, of which the last command gets it.
    command = node.parent.children[0]
    while command.type in ("list", "pipeline", "redirected_statement", "negated_command"):
        command = command.children[0 if command.type == "redirected_statement" else -1]
    readers = [command, *(parts["pipeline"].named_children[:1] if "pipeline" in parts else [])]
    language = next(filter(None, (_reads_program(reader, script) for reader in readers)), None)
    if not language and text_of(command.child_by_field_name("name"), script) in ("cat", "tee"):
        paths = re.findall(r"[^\s<>|'\"]+", script[command.start_byte : start])
        language = next(filter(None, (language_in(path, program.text) for path in paths)), None)
    if language:
        program.language = language
        yield program


def _reads_program(command: Node, script: str) -> str | None:
    """Return a command's language if it runs its standard input. With a script of its own, that input is data."""
    language, arguments = _interpreter(command, script)
    words = [text_of(each, script) for each in arguments]
    options = words[: words.index("-")] if "-" in words else words
    return language if language == "sql" or all(word.startswith("-") for word in options) else None
