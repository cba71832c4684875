"""What is known about the validity of an input, where a task does not define valid inputs."""

from typing import Literal, NamedTuple

# The ways in which an input that keeps every invariant can still be unlike the tests' own.
WitnessClass = Literal["larger", "longer", "smaller", "new characters", "records", "few inputs", "outside", "no call"]
CLASS_WORDS: dict[WitnessClass, str] = {
    "larger": "it has a number farther from zero than any in the tests",
    "longer": "it has a list or a text longer than any in the tests",
    "smaller": "it has a number or a length nearer to zero than any in the tests",
    "new characters": "it has a character that the tests never use",
    "records": "it is made of records, between which there may be rules that no invariant shows",
    "few inputs": "the tests have too few inputs to infer from",
    "no call": "inference is reliable only for the arguments of a function",
    "outside": "it is outside the ranges or the alphabets of the tests' inputs",
}


class Inference(NamedTuple):
    """How an input compares with the invariants that hold for all the tests' own inputs."""

    broken: str | None = None  # an invariant that it breaks
    classes: frozenset[WitnessClass] = frozenset()
