"""Looks for literal names and values in a task's prompt. What the prompt means is for a reader to rule on."""

from dataclasses import dataclass

from gradeproof.model.survey import Survey
from gradeproof.util.text import has_word

MOST_FILES = 50  # of the inputs or the outputs, in which to look for a value


@dataclass(frozen=True)
class Prompt:
    """A task's prompt, with the survey of its files."""

    text: str
    survey: Survey = Survey()  # noqa: RUF009

    def names(self, word: str) -> bool:
        return has_word(self.text, word)

    def names_file(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        # A name with no extension may be an ordinary word.
        return self.names(path) or self.names(name if "." in name else f"/{name}") or f"`{name}`" in self.text

    def supplies(self, value: str) -> bool:
        """Return whether a string comes from the prompt or the inputs, so that the reference did not make it up."""
        return self.names(value) or any(value.encode(errors="replace") in given.data for given in self.survey.inputs)
