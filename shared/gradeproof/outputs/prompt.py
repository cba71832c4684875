"""Reads what a prompt permits. A wrong guess here may cost a finding, and must never make an accusation."""

import re
from dataclasses import dataclass
from functools import cached_property

OPTIONAL = re.compile(
    r"\b(optional\w*|you (may|can)|feel free|if you (like|wish|want|need|prefer)|scratch|temporar\w+|"
    r"not (graded|checked|scored|required)|ignored|any(thing)?(?! (key )?(order|spacing|whitespace))|"
    r"at (least|most)|up to|free[- ]form)\b",
    re.IGNORECASE,
)
OPEN_ENDED = re.compile(
    r"\b(random\w*|arbitrary|your (own )?cho\w+|any valid|make up|invent|choose|pick|design|tune|propose|estimate|"
    r"predict\w*|accuracy|recall|precision of|f1|heuristic|synthe\w+|sample data|dummy|fake)\b",
    re.IGNORECASE,
)
EXACT = r"byte[- ](for|exact)|identical|checksum|sha-?\d|md5|canonical|exact(ly)? (this |the )?(format|bytes|same)"
FORMATTING = {
    "key order": rf"{EXACT}|\b(sort\w*|order\w*|alphabetic\w*|ascending|descending|rank\w*)\b",
    "spacing": rf"{EXACT}|\b(indent\w*|compact|minif\w+|pretty\w*|white ?space|spac(es?|ing)|separators)\b",
    "final newline": rf"{EXACT}|new ?lines?|line[- ](end\w*|feed|break|terminat\w+)|trailing|\\n|\b(cr)?lf\b|\bappend",
}
FREEDOM = re.compile(r"any (key )?(order|spacing)( (and|or) spacing)?|(order|spacing) does not matter", re.IGNORECASE)
RETRIEVAL = re.compile(
    r"\b(cop(y|ies)|move|find|locate|recover|restore|extract|revert|back ?up|reflog|history|stash|cherry-pick|merge|"
    r"rename|organi[sz]e|sync\w*|install|check ?out)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Prompt:
    text: str

    def names(self, word: str) -> bool:
        return bool(word.strip()) and bool(_token(word).search(self.text))

    def names_file(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        # A name with no extension may be an ordinary word.
        return self.names(path) or self.names(name if "." in name else f"/{name}") or f"`{name}`" in self.text

    def leaves_open(self, word: str) -> bool:
        """Return whether a sentence that names this file or key makes it optional, or allows many values."""
        token = _token(word.rpartition("/")[2])
        return any(token.search(sentence) and OPTIONAL.search(sentence) for sentence in self._sentences)

    @cached_property
    def open_ended(self) -> bool:
        """Whether many outputs may be right, or a share of wrong ones may be allowed."""
        return bool(OPEN_ENDED.search(self.text))

    @cached_property
    def asks_to_retrieve(self) -> bool:
        """Whether finding an existing answer may be the very task."""
        return bool(RETRIEVAL.search(self.text))

    def rules_on(self, respelling: str) -> bool:
        return bool(re.search(FORMATTING[respelling], FREEDOM.sub("", self.text), re.IGNORECASE))

    @cached_property
    def _sentences(self) -> list[str]:
        return re.split(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\s*(?:[-*|#]|\d+\.))", self.text)


def _token(word: str) -> re.Pattern[str]:
    start = r"(?<![\w-])" if word[:1].isalnum() else ""
    return re.compile(rf"{start}{re.escape(word)}(?![\w-]|\.\w)")
