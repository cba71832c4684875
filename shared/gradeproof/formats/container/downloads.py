"""Finds the downloads in a script, and gives the variables under which it uses prefetched ones."""

import re
from shlex import quote

from gradeproof.util.files import File

DOWNLOAD = re.compile(
    r"\b(pip3? (-\S+ )*install|apt(-get)? (-\S+ )*(update|install)|apk add|(npm|yarn|pnpm) (i|ci|install|add)|npx|uvx|"
    r"uv (add|sync|run|tool|python)|git clone|(conda|mamba|gem|cargo|go) (install|get)|"
    r"(curl|wget)\b.*https?://(?!localhost|127\.|0\.0\.0\.0|\[::1))"
)
# A download that goes straight into a shell, such as uv's installer.
INSTALLER = re.compile(r"\b(curl|wget)\b[^|]*\|\s*((sudo|env|-\w+|\w+=\S+) )*(ba)?sh\b|sh (-c .?\$|<)\((curl|wget)\b")
URL = re.compile(r"""https?://[^\s|"');]+""")
VARIABLE = re.compile(r"\$\{?\w+\}?")
WHEELS = "/var/cache/gradeproof/wheels"
STORE = "/var/cache/gradeproof/solution"  # what the reference downloads
# A shell runs this before the agent's commands, so that their downloads come from the store if there is one.
REPLAY = f"if [ -r {STORE}/env ]; then . {STORE}/env; fi"
OFFLINE = {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": WHEELS, "npm_config_offline": "true"}
# What a package manager says under those variables if something was not prefetched.
NOT_PREFETCHED = re.compile(
    r"[Nn]etwork (connectivity is|was) disabled|not found in the cache|set to offline mode|"
    r"No matching distribution found|Unable to locate package|has no installation candidate|ENOTCACHED"
)


def commands_in(script: str) -> list[str]:
    """Return a script's lines, with continued ones joined, and without comments and messages."""
    lines = (" ".join(line.split()) for line in re.sub(r"\\\r?\n", " ", script).splitlines())
    return [line for line in lines if not line.startswith(("#", "echo "))]


def downloads_in(script: str) -> list[str]:
    """Return the lines of a script that download something."""
    return [line for line in commands_in(script) if DOWNLOAD.search(line[:2000]) or INSTALLER.search(line[:2000])]


def has_downloads(file: File) -> bool:
    """Return whether a file is a shell script with a command that downloads."""
    return file.path.endswith(".sh") and bool(downloads_in(file.data.decode(errors="replace")))


def offline_variables(script: str) -> dict[str, str]:
    """Return the variables that let a script run unedited on an image that has its downloads.

    Package managers are told to use what they have, and the steps whose work is in the image are skipped.
    """
    return OFFLINE | _skipping(("apt", "apt-get"), "*' update '*") | without_installers(script)


def without_installers(script: str) -> dict[str, str]:
    """Return the variables under which bash skips each download that the script pipes into a shell."""
    urls = [url for line in downloads_in(script) if INSTALLER.search(line[:2000]) for url in URL.findall(line)]
    patterns = ("*".join(["", *map(quote, VARIABLE.split(url)), ""]) for url in urls)
    return _skipping(("curl", "wget"), "|".join(patterns)) if urls else {}


def _skipping(programs: tuple[str, ...], pattern: str) -> dict[str, str]:
    """Return exported bash functions that stand for the programs, and do nothing if the arguments match."""
    body = '() {{ case " $* " in {}) ;; *) command {} "$@";; esac; }}'
    return {f"BASH_FUNC_{name}%%": body.format(pattern, name) for name in programs}
