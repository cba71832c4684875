"""The parts of a sum, and the other things that an address can name."""

import re

LAYOUT = re.compile(r"<think>\n.*\n</think>\n<answer>\n.*\n</answer>", re.DOTALL)


def accuracy(completions, answer, **kwargs):
    boxes = (re.findall(r"\\boxed\{(.*?)\}", text)[-1:] for text in completions)
    return [float(box == [gold]) for box, gold in zip(boxes, answer, strict=True)]


def layout(completions, **kwargs):
    return [float(bool(LAYOUT.fullmatch(text))) for text in completions]


def abstains(completions, **kwargs):
    return [None] * len(completions)


def make(top):
    return lambda completion, answer: top * (completion == answer)


def scaled(data_source, solution_str, ground_truth, extra_info, top):
    return top * (solution_str == ground_truth)


class Verifier:
    def __init__(self, top=2):
        self.top = top

    def __call__(self, tokenized_prediction, prediction, label):
        return self.top * (prediction == label)

    def doubled(self, prediction, label):
        return 2 * self([], prediction, label)


REGISTRY = {"seven": make(7)}
