"""A plug-in's task has optional methods by defining them, with or without the protocols that the manual lists."""

import pytest

from gradeproof import plugin

PROTOCOLS = {
    "Attemptable": ["attempt"],
    "Buildable": ["build"],
    "BuildsFromFolder": ["ignore_files"],
    "GradedInWorker": ["moved_to", "outside_use"],
    "HasClock": ["run_later"],
    "QuickStarting": ["can_start_quickly"],
    "ReachesOutside": ["outside_use"],
    "ReadsReplies": ["read_reply"],
    "ReadsRollouts": ["rollouts_in"],
    "Rejudgeable": ["judge_again"],
    "Warmable": ["warmed"],
}


def task_with(methods, *bases):
    return type("Quiz", bases, dict.fromkeys(methods, print))()


@pytest.mark.parametrize(("name", "methods"), PROTOCOLS.items())
def test_a_task_has_the_methods_that_it_defines_and_no_others(name, methods):
    protocol = getattr(plugin, name)
    every = {method for listed in PROTOCOLS.values() for method in listed}
    for task in (task_with(methods), task_with(methods, protocol, plugin.Task)):
        assert isinstance(task, protocol)
        assert {method for method in every if plugin.has(task, method)} == set(methods)
    assert not isinstance(task_with(methods[1:]), protocol)
