"""A mutant is named by its change. Its name by place, which stored settings use, can still be worked out."""

from gradeproof.code.languages import Source
from gradeproof.code.mutators import mutants_of
from gradeproof.model.mutant_names import places_of


def mutants(text, path="main.py"):
    return list(mutants_of(Source(path, text)))


def test_an_edit_elsewhere_in_the_file_keeps_every_name():
    text = "def f(a, b):\n    return a < b + 1\n"
    before, after = ({mutant.name: mutant.code for mutant in mutants(t)} for t in (text, f"x = 2 * 3\n\n{text}"))
    assert before and before.items() < after.items()


def test_the_same_change_to_identical_lines_gets_two_names():
    names = [mutant.name for mutant in mutants("n += 1\nn += 1\n")]
    assert len(set(names)) == len(names) > 2


def test_only_in_python_do_loop_mutants_take_the_last_places_of_their_line():
    def loop_places(text, path):
        made = mutants(text, path)
        places = places_of(made)
        return [int(places[m.name].rpartition(".")[2]) for m in made if m.operator == "loop"], len(made)

    places, count = loop_places("for n in numbers: total += n + 1\n", "main.py")
    assert places == [count - 1, count]
    places, count = loop_places("for (const n of numbers) total += n + 1;\n", "main.js")
    assert len(places) == 2 and max(places) < count
