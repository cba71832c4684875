import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from gradeproof.commands.schema import SCHEMAS, schema_of
from gradeproof.model.results import ProbeReport, TaskResult
from support import ROOT, cli

pytestmark = pytest.mark.quick

FILES = {
    "task": ["tasks/*/task.toml", "templates/*/task.toml"],
    "policy": ["tests/samples/policy-1.toml"],
    "settings": ["tests/samples/gradeproof-1.toml"],
    "results": ["tests/samples/*/results.json", "tests/samples/grade-1.json"],
    "pin": ["tests/samples/pin-1/pin.json", "tasks/*/gradeproof-pins/*/pin.json"],
    "lock": ["tests/samples/gradeproof-1.lock"],
    "rulings": ["tests/samples/rulings-1.json"],
}


def read(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text())


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_schema_takes_real_files_and_refuses_a_wrong_one(name):
    Draft202012Validator.check_schema(schema := schema_of(name))
    validator, paths = Draft202012Validator(schema), [path for pattern in FILES[name] for path in ROOT.glob(pattern)]
    assert paths
    for document in map(read, paths):
        validator.validate(document)
        assert not validator.is_valid(document | {"version": 2})


@pytest.mark.parametrize(
    "change", [{"seed": [1]}, {"limits": {"memory": 1}}, {"kind": "function"}, {"function": "f"}, {"command": []}]
)
def test_the_schema_of_a_task_refuses_what_the_loader_does(change):
    assert not Draft202012Validator(schema_of("task")).is_valid(read(ROOT / "tests/tasks/double/task.toml") | change)


@pytest.mark.parametrize("count", range(3))
def test_results_written_in_parts_are_the_same_text(count):
    task = TaskResult(name="]\n\udcff", path="é", verdict="clean", seeds=(1, 2))
    report = ProbeReport(run="a]", tasks=(task,) * count)
    assert "".join(report.json_parts()) == report.to_json()


def test_compacted_results_stay_the_same_and_stay_apart():
    text = '{"name": "a task", "path": "p", "verdict": "clean", "probes": [{"name": "noop", "status": "lead"}]}'
    one, other = (TaskResult.model_validate(json.loads(text)).compact() for _ in range(2))
    assert one.name is other.name and one.probes[0].model_fields_set is other.probes[0].model_fields_set
    assert "reason" in one.model_copy(update={"reason": "why"}).model_fields_set
    assert other.model_dump(mode="json", exclude_unset=True) == json.loads(text)


def test_the_command_prints_one():
    assert json.loads(cli("schema", "policy").stdout) == schema_of("policy")
    assert "use one of task, policy" in cli("schema", "other").stderr
