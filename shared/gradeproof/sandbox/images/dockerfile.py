"""Reads and rewrites the images that a Dockerfile names, with a port of BuildKit's own parser."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from e2b_dockerfile_utils import DockerfileAst, DockerfileInstruction, ShellLex, parse_dockerfile_ast

from gradeproof.sandbox.images.names import OBSERVER, own_platform
from gradeproof.util.errors import HarnessError

SOURCE = re.compile(r"--from=(.+)|--mount=(?:.*,)?from=([^,]+).*")
SYNTAX = re.compile(r"\A\ufeff?(?:[ \t]*#[ \t]*\w+[ \t]*=.*\n)*?[ \t]*#[ \t]*(?i:syntax)[ \t]*=[ \t]*(\S+)")
PLATFORM_ARGUMENT = re.compile(r"\b(?:TARGET|BUILD)(?:PLATFORM|OS|ARCH|VARIANT)\b")
PLAIN_SOURCE = re.compile(r"[\w./*?:+@ -]+")  # with no variable, quote, escape or set of characters
LEGACY_FLAGS = {"COPY": ("--from", "--chown"), "ADD": ("--chown",), "RUN": ()}
# The BuildKit within Docker 20.10 knows these, but no later flag and no heredoc.
EARLY_FLAGS = ("--chmod", "--mount")
# Makes the missing folders of the path $f, for the user $u.
MAKE_FOLDERS = (
    'case $u in *:*) ;; *) u=$u:$(id -g "$u" || echo "$u");; esac; '
    'new() { [ -d "$1" ] || { new "$(dirname "$1")" && mkdir -p "$1" && chown "$u" "$1"; }; }; new "$f"'
)


class Use(NamedTuple):
    """One place where a Dockerfile names an image."""

    image: str  # with its build arguments expanded
    written: str
    platform: str | None  # that of `FROM --platform`
    instruction: DockerfileInstruction


class Feature(NamedTuple):
    """Something in a Dockerfile that Docker's legacy builder refuses, or ignores in silence."""

    description: str
    least_docker: int  # the first major version whose own BuildKit has it


def bases(dockerfile: str) -> list[str]:
    """Return the images that are copied from, then the bases. Stages and `scratch` are left out."""
    return [use.image for use in sorted(uses(dockerfile), key=lambda use: use.instruction.name == "FROM")]


def uses(dockerfile: str, platform: str | None = None) -> list[Use]:
    """Return each use of an image, in order. `platform` is the engine's. Raise HarnessError for a syntax error."""
    parsed = _parsed(dockerfile)
    expand = _global_arguments(parsed, platform or own_platform()).process_word
    stages, found = {"scratch"}, []
    named = {each.args[-1].lower() for each in parsed.instructions if each.name == "FROM" and len(each.args) == 3}
    try:
        for each in parsed.instructions:
            if each.name == "FROM" and each.args:
                wanted = next((expand(flag[11:]) for flag in each.flags if flag.startswith("--platform=")), None)
                if (image := expand(each.args[0])) and image.lower() not in stages:
                    found.append(Use(image, each.args[0], wanted or None, each))
                stages.update(name.lower() for name in each.args[2:])
            for source in (match[1] or match[2] for match in map(SOURCE.fullmatch, each.flags) if match):
                # BuildKit expands no variable here, and lets a stage be used before it is defined.
                if source.lower() not in {"scratch", *named} and not source.isdigit() and "$" not in source:
                    found.append(Use(source, source, None, each))
    except ValueError as error:
        raise HarnessError(f"line {each.start_line} of the Dockerfile cannot be read: {error}") from None
    return found


def rebased(dockerfile: str, images: Mapping[str, str], platform: str | None = None) -> str:
    """Return the Dockerfile with each image replaced by its entry in `images`, if it has one."""
    lines = dockerfile.split("\n")
    rewritten: dict[int, str] = {}
    for use in (use for use in uses(dockerfile, platform) if use.image in images):
        each = use.instruction
        text = rewritten.get(each.start_line, each.original)
        lead = r"^\S+\s+(?:--\S+\s+)*" if each.name == "FROM" else r"""\bfrom=["']?"""
        if place := re.search(rf"""{lead}({re.escape(use.written)})(?![^\s,"'])""", text):
            rewritten[each.start_line] = text = text[: place.start(1)] + images[use.image] + text[place.end(1) :]
            # A continued instruction becomes one line. Blank lines before it keep the numbers in Docker's errors right.
            last = each.end_line - sum(heredoc.content.count("\n") + 1 for heredoc in each.heredocs)
            lines[each.start_line - 1 : last] = [*[""] * (last - each.start_line), text]
    return "\n".join(lines)


def with_owned_workdirs(dockerfile: str, base_users: Mapping[str, str | None]) -> str:
    """Add steps that give each new WORKDIR to the current USER, which of the two builders only BuildKit does."""
    lines, users, stage = dockerfile.split("\n"), dict(base_users), ""
    for step in (step for step in _parsed(dockerfile).instructions if step.args):
        if step.name == "FROM":
            stage = step.args[2].lower() if step.args[2:] else ""
            users[stage] = users.get(step.args[0].lower())
        elif step.name == "USER":
            users[stage] = step.args[0]
        elif step.name == "WORKDIR" and (user := users.get(stage)) and user not in ("root", "0"):
            name, folder = (word.strip("\"'") for word in (user, " ".join(step.args)))
            command = json.dumps(["sh", "-c", f'u="{name}" f="{folder}"; {MAKE_FOLDERS}'])
            lines[step.start_line - 1] = f"USER 0\nRUN {command}\nUSER {user}\n{lines[step.start_line - 1]}"
    return "\n".join(lines)


def context_sources(dockerfile: str) -> list[str] | None:
    """Return the patterns of the paths that a build reads from its context, or None if it may read any."""
    if "docker/dockerfile" not in (frontend(dockerfile) or "docker/dockerfile"):
        return None
    sources = []
    for each in _parsed(dockerfile).instructions:
        if each.name == "ONBUILD" or any(flag.startswith("--mount") for flag in each.flags):
            return None
        if each.name in ("COPY", "ADD") and not any(flag.startswith("--from=") for flag in each.flags):
            sources += [word for word in each.args[:-1] if not (each.heredocs and word.startswith("<<"))]
    return sources if all(PLAIN_SOURCE.fullmatch(source) and "**" not in source for source in sources) else None


def problem_in(dockerfile: str) -> str | None:
    """Say why a native task's Dockerfile cannot be built, if that shows without an engine."""
    try:
        has_base = any(each.name == "FROM" for each in _parsed(dockerfile).instructions)
    except HarnessError as error:
        return str(error)
    return None if has_base else f"has no FROM line; start it with FROM {OBSERVER}"


def frontend(dockerfile: str) -> str | None:
    """Return the image that a `# syntax=` line names, which BuildKit pulls to read the Dockerfile."""
    return directive[1] if (directive := SYNTAX.match(dockerfile)) else None


def without_frontend(dockerfile: str) -> str:
    """Remove the `# syntax=` line. A comment in its place would hide any directive after it."""
    if not (directive := SYNTAX.match(dockerfile)):
        return dockerfile
    above, below = dockerfile[: directive.end()].split("\n")[:-1], dockerfile[directive.end() :].split("\n")[1:]
    return "\n".join([*above, *below])


def buildkit_features(dockerfile: str) -> Iterator[Feature]:
    """Yield each use of something that only BuildKit can build."""
    for each in _parsed(dockerfile).instructions:
        where = f"on line {each.start_line}"
        if each.heredocs:
            yield Feature(f"a heredoc {where}", 23)
        for flag in (flag.partition("=")[0] for flag in each.flags if each.name in LEGACY_FLAGS):
            if flag not in LEGACY_FLAGS[each.name]:
                yield Feature(f"{each.name} {flag} {where}", 20 if flag in EARLY_FLAGS else 23)
        if each.name in ("ARG", "FROM") and (argument := PLATFORM_ARGUMENT.search(each.original)):
            yield Feature(f"the build argument {argument[0]} {where}", 20)


def _parsed(dockerfile: str) -> DockerfileAst:
    try:
        return parse_dockerfile_ast(dockerfile)
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{error}; fix the Dockerfile") from None


def _global_arguments(parsed: DockerfileAst, platform: str) -> ShellLex:
    """Return a lexer that expands what a FROM line can name: BuildKit's platform arguments, and each ARG above it."""
    system, _, architecture = platform.partition("/")
    known = {"PLATFORM": platform, "OS": system, "ARCH": architecture, "VARIANT": ""}
    values = {f"{side}{name}": value for side in ("TARGET", "BUILD") for name, value in known.items()}
    lexer = ShellLex(parsed.escape_token, env=values, skip_unset_env=False)
    for each in takewhile(lambda each: each.name == "ARG", parsed.instructions):
        for name, has_default, default in (word.partition("=") for word in each.args):
            with suppress(ValueError):  # The builder reports a malformed default.
                values.update({name: lexer.process_word(default)} if has_default else {})
    return lexer
