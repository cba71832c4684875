"""Inspect tasks with its own scorers."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, choice, includes, match, model_graded_qa, scorer
from inspect_ai.solver import multiple_choice

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Kenya": "Nairobi", "Peru": "Lima", "Norway": "Oslo", "Egypt": "Cairo"}
SAMPLES = [Sample(f"What is the capital of {country}?", target=city) for country, city in CAPITALS.items()]


@task
def included():
    return Task(SAMPLES, scorer=includes())


@task
def matched():
    return Task(SAMPLES, scorer=match())


@task
def chosen():
    cities = list(CAPITALS.values())
    samples = [Sample(each.input, choices=cities, target="ABCDEF"[at]) for at, each in enumerate(SAMPLES)]
    return Task(samples, solver=multiple_choice(), scorer=choice())


@task
def judged():
    return Task(SAMPLES, scorer=model_graded_qa(model="openai/some-model"))


@task
def sandboxed():
    return Task(SAMPLES, scorer=match(), sandbox="local")


@scorer(metrics={"*": [accuracy()]})
def several():
    async def score(state, target):
        if not state.output.completion.strip():
            return Score.unscored()
        return Score(value={"answered": 1, "exact": state.output.completion == target.text})

    return score


@task(name="with-headline")
def headlined(key="exact"):
    return Task(SAMPLES, scorer=[includes(), several()], headline_metric=f"several.{key}")
