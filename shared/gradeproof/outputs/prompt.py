"""Reads what a prompt permits. A wrong guess here may cost a finding, and must never make an accusation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gradeproof.model.survey import Survey
from gradeproof.outputs import english
from gradeproof.outputs.forms import field_names
from gradeproof.outputs.rewriting import WORD

FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{0,5}\b|\bREADME\b", re.ASCII)
DOCUMENT = re.compile(
    r"readme|spec|schema|format|rules|contract|policy|guide|convention|instruction|\.(md|rst|pdf|html?|docx?)$",
    re.IGNORECASE,
)
CODE = re.compile(rf"```.*?```|`[^`]*`|\"\w+\"|<!--.*?-->|(?<!\w)/[\w./-]+|{FILE_NAME.pattern}", re.DOTALL | re.ASCII)
OTHER_SCRIPT = re.compile(r"(?![\u0370-\u03ff])(?=[^\x00-\u024f])[^\W\d]")  # not Latin, nor Greek as in formulas
PROPER_NOUN = re.compile(r"(?<=[a-z] )[A-Z][a-z]+\b")
# In a sentence that does not name a value, these words are advice or other rules, and lift no rule on that value.
OF_OTHER_THINGS = re.compile(r"\b(?:can|at (?:least|most))\b")
MOST_FILES = 50


class Sentence(NamedTuple):
    text: str  # without its harmless phrases
    subjects: frozenset[str]  # the task's files and fields that it is about
    whole: str


@dataclass(frozen=True)
class Prompt:
    """A task's prompt, with the survey that tells which of its words are the names of files and fields."""

    text: str
    survey: Survey = Survey()  # noqa: RUF009

    def names(self, word: str) -> bool:
        return bool(word.strip()) and bool(_token(word).search(self.text))

    def names_file(self, path: str) -> bool:
        name = _base(path)
        # A name with no extension may be an ordinary word.
        return self.names(path) or self.names(name if "." in name else f"/{name}") or f"`{name}`" in self.text

    def naming(self, word: str) -> list[str]:
        """Return the sentences that name a word, in any language."""
        return [sentence for sentence in _split(self.text) if _token(word).search(sentence)]

    def supplies(self, value: str) -> bool:
        """Return whether a string comes from the prompt or the inputs, so that the reference did not make it up."""
        return self.names(value) or any(value.encode(errors="replace") in each.data for each in self.survey.inputs)

    @cached_property
    def unread(self) -> str | None:
        """Why some of the task's rules cannot be read: they are in another language, or in another document."""
        return self.deferred if self.is_english else "the prompt is not all in English, so it may permit that"

    @cached_property
    def is_english(self) -> bool:
        prose = CODE.sub(" ", self.text)
        if OTHER_SCRIPT.search(prose) or english.FOREIGN.search(prose):
            return False
        long = (words for sentence in _split(prose) if len(words := WORD.findall(sentence)) >= 10)
        return _share_plain(WORD.findall(prose)) >= 0.25 and all(_share_plain(words) >= 0.1 for words in long)

    @cached_property
    def deferred(self) -> str | None:
        """A doubt if the prompt points to a document, such as a README or a schema, which may hold more rules."""
        outputs = {_base(output.path) for output in self.survey.outputs}
        named = (_base(name) for name in FILE_NAME.findall(self.text))
        document = next((name for name in named if DOCUMENT.search(name) and name not in outputs), None)
        return document and f"the prompt refers to {document}, which may permit that"

    def waiver(self, *names: str, of_rule: bool = False) -> str | None:
        """Quote the words, if any, that may leave these files or fields to the writer. None proves nothing.

        `of_rule` asks for words that may lift a rule which the prompt states. To have many answers does not.
        """
        if not of_rule and (found := english.OPEN_ENDED.search(CODE.sub(" ", self.text))):
            return f'the prompt may allow many answers ("{found[0]}")'
        for sentence in self.sentences:
            prose, is_own = CODE.sub("`", sentence.text), is_about(sentence, names)
            if of_rule:  # A word within the field's own name is only its subject.
                parts = [part.lower() for name in names[1:] for part in WORD.findall(name)]
                idle = {*parts, *(part[:-n] for part in parts for n in (1, 2))}
                prose = " ".join(word for word in prose.split() if word.lower().strip(".,") not in idle)
                prose = prose if is_about(sentence, names[-1:]) else OF_OTHER_THINGS.sub("", prose)
            if found := (english.WAIVER if is_own or not sentence.subjects else english.SELECTIVE).search(prose):
                return f'the prompt may leave that open ("{found[0].strip("` ")}")'
        return None

    def doubt_about(self, *names: str, is_checked: bool = False) -> str | None:
        """Say why the prompt may permit other contents for these files or fields, or return None if it is understood.

        It is understood if it is in English, has no waiver, and each passage about them consists of known words.
        `is_checked` means that the grader is known to check more of the value than its type.
        """
        if doubt := self.unread or self.waiver(*names):
            return doubt
        for passage in self.passages(names):
            prose = english.ASKING.sub(" ", CODE.sub("`", passage))
            prose = english.DOMAIN_NOUN.sub(" ", re.sub(r"['\u2019]s\b", "", prose))
            prose = PROPER_NOUN.sub(" ", prose)
            for word in WORD.findall(prose.lower()):
                if len(word) > 1 and not _is_among(word, english.PLAIN_WORDS) and not _is_among(word, self._own_words):
                    return f'the prompt has words on it that may permit that ("{word}")'
        name = re.escape(names[-1])
        only_type = rf"\ban? `{name}`|`{name}`\W+(is )?an? (?!object|list|array)\w+( \w+)?[.,;)\n]"
        if not is_checked and re.search(only_type, self.text):
            return f"the prompt may ask only for the type of {names[-1]}"
        return None

    def doubt_about_editing(self, path: str) -> str | None:
        """Say why the agent may be meant to change an input that the reference leaves alone."""
        doubt, own = self.doubt_about(path), [each for each in self.sentences if is_about(each, (path,))]
        texts = [CODE.sub("`", each.text) for each in self.sentences]
        if not doubt or self.unread or any(english.EDITING.search(e) or english.OPEN_ENDED.search(e) for e in texts):
            return doubt
        # Where the prompt only has the file read, a word such as "free" elsewhere is of the task's domain.
        is_read = bool(own) and all(each.subjects <= self._input_names for each in own)
        return Prompt(" ".join(each.whole for each in own), self.survey).doubt_about(path) if is_read else doubt

    def demands(self, path: str, how: str) -> bool:
        """Return whether the prompt plainly prescribes this aspect of a file's formatting."""
        own = (each for each in self.survey.outputs if each.path == path and how == "key order")
        passages = self.passages((path, *(name for each in own for name in field_names(each.path, each.data))))
        return any(english.FORMAT_DEMANDS[how].search(text) and not english.WAIVER.search(text) for text in passages)

    def doubt_about_format(self, path: str, how: str) -> str | None:
        """Say why the prompt may prescribe this aspect of a file's formatting, or return None if it does not."""
        text = english.FREE_FORMAT.sub("", self.text)
        freed = " ".join(english.FREE_FORMAT.findall(self.text)).lower()
        aspects = {"key order": "formatting|key order|of (the )?keys", "spacing": "formatting|spac"}
        if how in aspects and re.search(aspects[how], freed) and not english.EXACT.search(text):
            return self.unread
        if found := english.EXACT.search(text) or english.FORMAT_WORDS[how].search(text):
            return f'the prompt may prescribe its formatting ("{found[0]}")'
        if how != "key order" and any(re.search(r"\blines?\b", text) for text in self.passages((path,))):
            return "the prompt asks for lines, which may prescribe where they end"
        if how != "final newline" and re.search(r"\{\s*\"", self.text):
            return "the prompt has an example, which may prescribe its formatting"
        return self.doubt_about(path)

    def passages(self, names: tuple[str, ...]) -> Iterator[str]:
        """Yield the sentences that name one of these, and from there on each sentence that is about nothing else."""
        reached = False
        for sentence in self.sentences:
            if is_about(sentence, names) or (reached and not sentence.subjects):
                reached = True
                yield sentence.text

    @cached_property
    def _terms(self) -> set[str]:
        """The names of the task's files, and of the outputs' fields."""
        outputs = self.survey.outputs[:MOST_FILES]
        files = {_base(each.path) for each in outputs} | {_base(each.path) for each in self.survey.inputs}
        return files | {name for output in outputs for name in field_names(output.path, output.data)}

    @cached_property
    def _input_names(self) -> set[str]:
        return {_base(each.path) for each in self.survey.inputs} - {_base(each.path) for each in self.survey.outputs}

    @cached_property
    def _own_words(self) -> frozenset[str]:
        """The words of the task's domain: in the names of its files and fields, and in what is said of its inputs."""
        fields = (name for each in self.survey.inputs[:MOST_FILES] for name in field_names(each.path, each.data))
        on_inputs = (each.text for each in self.sentences if each.subjects and each.subjects <= self._input_names)
        words = WORD.findall(" ".join([*self._terms, *fields, *on_inputs]).lower())
        return frozenset([*words, *(word.removesuffix("s") for word in words)])

    @cached_property
    def sentences(self) -> list[Sentence]:
        sentences: list[Sentence] = []
        for text in _split(self.text):
            subjects = frozenset(_base(code.strip('`"').rstrip(".")) for code in CODE.findall(text)) & self._terms
            if not subjects and sentences and len(sentences[-1].subjects) == 1 and english.PRONOUN.match(text):
                subjects = sentences[-1].subjects
            plain = english.HARMLESS.sub("", text)
            if not subjects - self._input_names:
                plain = english.THRESHOLD.sub(r"\1", plain)
            sentences.append(Sentence(plain, subjects, text))
        return sentences


def _base(path: str) -> str:
    return path.rpartition("/")[2]


def _split(text: str) -> list[str]:
    sentences = re.split(r"(?<=[.!?])\s+|\u3002|\n\s*\n|\n(?=\s*(?:[-*|#]|\d+[.)]))", text)
    return [" ".join(sentence.split()) for sentence in sentences if sentence.strip()]


def is_about(sentence: Sentence, names: tuple[str, ...]) -> bool:
    """Return whether a sentence names one of these, even in plain words: "unit prices" for `unit_price`."""
    names = tuple(filter(None, names))
    words = ("[ _-]".join(map(re.escape, re.split(r"[ _-]", _base(name)))) for name in names)
    mentioned = re.search(rf"(?<![a-z])({'|'.join(words)})s?(?![a-z])", sentence.text, re.IGNORECASE)
    return bool((names and mentioned) or sentence.subjects & set(map(_base, names)))


def _is_among(word: str, words: frozenset[str]) -> bool:
    stems = (word.removesuffix(ending) for ending in english.ENDINGS)
    return any(stem in words for stem in stems) or f"{word.removesuffix('ing')}e" in words


def _share_plain(words: list[str]) -> float:
    return sum(word.lower() in english.PLAIN_WORDS for word in words) / max(1, len(words))


def _token(word: str) -> re.Pattern[str]:
    """Match a whole word. Only Latin letters can continue one, since some scripts put no spaces between words."""
    letter = r"[A-Za-z0-9_\u00c0-\u024f-]"
    start = f"(?<!{letter})" if word[:1].isalnum() else ""
    return re.compile(rf"{start}{re.escape(word)}(?!{letter}|\.[A-Za-z0-9])")
