"""Programs written against release 663f813 keep working, and its run folders still open.

Everything in `samples/release-663f813` but `tasks/` was written by that release; its README says how.
A surface is a table from a subject, such as a function or a command, to the facts that a program may rely on.
Today's surface may have more facts than the released one, and never fewer.
"""

import ast
import contextlib
import dataclasses
import inspect
import json
import re
import shutil
import tarfile
import tempfile
import typing
from pathlib import Path

import pydantic
import pytest
import typer

import gradeproof
from gradeproof.audit.runs.options import RunOptions
from gradeproof.cli import app
from support import ROOT, cli, cli_json, commit, edit, proven, write

SAMPLES = ROOT / "tests/samples/release-663f813"

# Each stored run: the command that wrote it, and the findings that it proved.
RUNS = {
    "nonzero": ("verify tasks/nonzero --only blind-spot", ["blind-spot"]),
    "unsigned": ("probe tasks/unsigned", ["bug-missed"]),
    "linked": ("verify tasks/linked", []),
    "grade": ("grade tasks/unsigned tasks/unsigned/reference", []),
    "greet": ("probe tasks/greet --only junk-rewarded", ["junk-rewarded"]),
    "clamp": ("verify tasks/rows.jsonl --only blind-spot", ["blind-spot"]),
    "lines": ("probe tasks/lines", ["noop-rewarded"]),
}

# Commands whose exit status, JSON keys and stored files' keys are recorded. They run in the folder of `lay_out`.
WITHOUT_SANDBOX = [
    "probe tasks/unsigned --dry-run",
    "probe tasks/absent",
    "probe invalid",
    "recheck runs/unsigned --task tasks/unsigned",
    "recheck altered --task tasks/unsigned",
    "recheck runs/unsigned --task tasks/linked",
    "compare runs/unsigned runs/unsigned",
    "compare clean.json runs/unsigned",
    "export otel runs/grade --task tasks/unsigned",
    "new fresh",
    "affected tasks --since HEAD",
    "prune --dry-run",
    "doctor",
]
WITH_SANDBOX = [
    "verify tasks/nonzero --only blind-spot --out new",
    "verify fixed --out new",
    "probe tasks/lines --only noop-rewarded --out new",
    "grade tasks/nonzero tasks/nonzero/reference --out new",
    "grade tasks/nonzero empty --out new",
    "grade broken tasks/nonzero/reference --out new",
    "run tasks/nonzero --agent true --out new",
    "observe --workspace empty --policy policy.toml --out new -- true",
    "observe --workspace empty --policy policy.toml --out new -- touch forbidden",
    "build tasks/nonzero",
    "export harbor tasks/unsigned --out exported",
]

# Attributes that have no underscore only because other modules use them. The manual never showed them.
INTERNAL = (".json_parts", "Model.complete", "Service.actions", "Service.tools", "Snapshot.changes_since")
INTERNAL += ("Snapshot.resolve", "Workspace.run_round", "ObserveReport.obstructed")

# JSON objects whose keys are data, such as image names or paths, and not part of the format.
KEYED_BY_DATA = {"calls", "effects", "files", "mutants", "not_applicable", "stands_on", "substituted", "tried"}


def lay_out(folder):
    """Fill the folder with the sample tasks and runs, and with the variants of them that the commands name."""
    tasks = shutil.copytree(SAMPLES / "tasks", folder / "tasks", symlinks=True)
    with tarfile.open(SAMPLES / "runs.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    edit(shutil.copytree(tasks / "nonzero", folder / "fixed") / "grader.py", "[7, 7,", "[7, 0, 7,")
    edit(shutil.copytree(tasks / "nonzero", folder / "broken") / "grader.py", "(played,) =", "() =")
    altered = shutil.copytree(folder / "runs/unsigned", folder / "altered")
    edit(altered / "tasks/unsigned/reference/seed-5/grade.json", '"pass"', '"fail"')
    results = json.loads((folder / "runs/unsigned/results.json").read_text())
    results["tasks"][0] |= {"verdict": "clean", "findings": []}
    write(folder / "clean.json", json.dumps(results))
    write(folder / "invalid/task.toml", "version = 1\n")
    write(folder / "policy.toml", 'read = ["."]\n')
    (folder / "empty").mkdir()


def shown(default):
    """Return a default value as text that is the same in every process."""
    if callable(default):
        return "a function"
    return json.dumps(default, default=str)


def parameters(function):
    """Return a function's parameters, with the keys of `**options: Unpack[...]` as optional keywords."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            (options,) = typing.get_args(parameter.annotation)
            for key, kind in options.__annotations__.items():
                default = getattr(RunOptions, key, None)
                found.append(inspect.Parameter(key, parameter.KEYWORD_ONLY, default=default, annotation=kind))
        elif parameter.name != "self":
            found.append(parameter)
    return found


def call_facts(function):
    """Yield how each parameter can be passed, and its default or that it is required."""
    for position, parameter in enumerate(parameters(function)):
        name, kind = parameter.name, parameter.kind
        if kind in (kind.VAR_POSITIONAL, kind.VAR_KEYWORD):
            yield kind.description
            continue
        if kind != kind.KEYWORD_ONLY:
            yield f"{name} at {position}"
        if kind != kind.POSITIONAL_ONLY:
            yield f"{name}="
        for annotation in (parameter.annotation, *typing.get_args(parameter.annotation)):
            if typing.get_origin(annotation) is typing.Literal:
                yield from (f"{name} may be {value}" for value in typing.get_args(annotation))
        yield f"requires {name}" if parameter.default is parameter.empty else f"{name}={shown(parameter.default)}"


def field_facts(model):
    """Yield each field of a pydantic model, with its default or that it is required."""
    for name, field in model.model_fields.items():
        if field.is_required():
            yield f"requires {name}"
        else:
            yield f"{name}={shown(field.get_default(call_default_factory=True))}"


def attributes(cls):
    """Return the public attributes that gradeproof's own classes give to an instance of `cls`."""
    names = set()
    for owner in cls.__mro__:
        if owner.__module__.startswith("gradeproof"):
            names |= {*vars(owner), *inspect.get_annotations(owner)}
            for node in ast.walk(ast.parse(inspect.getsource(owner))):
                match node:
                    case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                        names.add(node.attr)
    # The harness calls `compact` to save memory; it has no result.
    public = {name for name in names if not name.startswith("_")} - {"model_config", "compact"}
    return public | names & {"__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__len__", "__call__"}


def api_surface():
    """Return the facts of each public name, and of the models that the public functions return."""
    public = {name: getattr(gradeproof, name) for name in gradeproof.__all__}
    surface = {"__all__": list(public)}
    for name, value in (public | returned_models()).items():
        if not inspect.isclass(value):
            surface[name] = ["function", *call_facts(value)]
            continue
        bases = [base for base in value.__mro__[1:] if base.__module__ == "builtins" or base in public.values()]
        facts = ["class", *(f"is a {base.__name__}" for base in bases if base is not object)]
        if issubclass(value, pydantic.BaseModel):
            facts += ["is a pydantic model", *field_facts(value)]
        elif not issubclass(value, Exception):
            facts += call_facts(value)
        if dataclasses.is_dataclass(value):
            facts.append("is a dataclass")
        for attribute in sorted(attributes(value)):
            facts.append(f".{attribute}")
            if inspect.isroutine(method := getattr(value, attribute, None)) and callable(method):
                surface[f"{name}.{attribute}"] = ["method", *call_facts(method)]
                if inspect.iscoroutinefunction(method):
                    surface[f"{name}.{attribute}"].append("async")
        surface[name] = facts
    return surface


def returned_models():
    """Return the reports that public functions return and `__all__` does not name."""
    return {f"{name}()": typing.get_type_hints(getattr(gradeproof, name))["return"] for name in ("compare", "publish")}


def command_surface(command=None, name="gradeproof"):
    """Return the flags and arguments of a command and of those under it, with their defaults and choices."""
    command = command or typer.main.get_command(app)
    facts = []
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        usage, _ = each.get_help_record(typer.Context(command)) or ("", "")
        choices = re.findall(r"[\w-]+(?=\|)|(?<=\|)[\w-]+", usage)
        for label in [f"argument {arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts:
            facts.append(f"requires {label}" if each.required else f"{label}={shown(each.default)}")
            facts.append(f"{label} is a switch" if getattr(each, "is_flag", False) else f"{label} takes a value")
            facts += [f"{label} {choice}" for choice in choices]
            if each.multiple or each.nargs == -1:
                facts.append(f"{label} repeats")
    surface = {name: facts}
    for child_name, child in getattr(command, "commands", {}).items():
        surface |= command_surface(child, f"{name} {child_name}")
    return surface


def schema_facts(node, definitions, path=""):
    """Yield the path of every key in a JSON Schema, and every value that the schema enumerates."""
    if not isinstance(node, dict):
        return
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    for value in [node["const"]] if "const" in node else node.get("enum", ()):
        yield f"{path}={value}"
    for key, child in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from schema_facts(child, definitions, f"{path}.{key}")
    for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
        yield from schema_facts(child, definitions, path)
    for keyword in ("items", "additionalProperties", "propertyNames"):
        yield from schema_facts(node.get(keyword), definitions, f"{path}[]")


def schema_surface():
    """Return the keys and enumerated values, finding codes among them, of the reports and the users' own files."""
    reports = ("GradeReport", "Graded", "ProbeReport", "RunReport", "ObserveReport", "RecheckReport", "Check")
    models = {name: getattr(gradeproof, name) for name in reports} | returned_models()
    files = ("task", "policy", "settings", "lock")
    schemas = {name: model.model_json_schema(mode="serialization") for name, model in models.items()}
    schemas |= {name: json.loads(cli("schema", name).stdout) for name in files}
    return {name: sorted(set(schema_facts(schema, schema.get("$defs")))) for name, schema in schemas.items()}


def keys(value, path=""):
    """Yield the path of every key in a JSON document, and the names of its formats and probes."""
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in KEYED_BY_DATA or isinstance(item, list):
                yield from keys(item, f"{path}.{key}")
    elif path.endswith((".format", ".probes[].name")):
        yield f"{path}={value}"


def outcome(command):
    """Run a command, and return its exit status, its JSON keys, and the keys of the files in its run folder."""
    if command.startswith("affected"):
        commit(Path.cwd())
        edit(Path("tasks/unsigned/TASK.md"), "integer", "whole number")
    options, separator, rest = command.partition(" -- ")
    done = cli(*f"{options} --json{separator}{rest}".split())
    facts = set(keys(json.loads(done.stdout)))
    if command != "doctor":  # Its status describes the machine.
        facts.add(f"exits {done.returncode}")
    for name in ("run", "certificate", "manifest", "grade", "witness", "attempt"):
        for path in Path("new").rglob(f"{name}.json"):
            facts.update(keys(json.loads(path.read_text()), name))
    for path in Path("new").rglob("journal.jsonl"):
        facts.update(f"journal.{key}" for line in path.read_bytes().splitlines() for key in json.loads(line))
    facts.update(f"writes {path.name}" for path in Path("new").glob("*.*"))
    return sorted(facts)


def released(section):
    """Return one section of the released surface, without the attributes that are internal."""
    subjects = json.loads((SAMPLES / "surface.json").read_text())[section]
    return {
        subject: [fact for fact in facts if not f"{subject}{fact}".endswith(INTERNAL)]
        for subject, facts in subjects.items()
        if not subject.endswith(INTERNAL)
    }


def breaks(before, today):
    """Return the released facts that no longer hold, and the requirements that are new."""
    lost = [fact for fact in before if fact not in today and not fact.startswith("requires ")]
    return lost + [f"now {fact}" for fact in today if fact not in before and fact.startswith("requires ")]


@pytest.fixture
def samples(tmp_path, monkeypatch):
    lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setenv("GRADEPROOF_CACHE", str(tmp_path / "cache"))


SURFACES = {"api": api_surface, "commands": command_surface, "schemas": schema_surface}
# What the release had and today's code lacks on purpose. The manual showed none of it.
DROPPED = {"commands": {"gradeproof probe": ["--budget=null", "--budget takes a value"]}}


@pytest.mark.parametrize("section", SURFACES)
def test_the_released_surface_is_part_of_todays(section):
    today = SURFACES[section]()
    found = {subject: breaks(facts, today.get(subject, [])) for subject, facts in released(section).items()}
    assert {subject: facts for subject, facts in found.items() if facts} == DROPPED.get(section, {})


def test_a_moved_renamed_or_newly_required_parameter_is_a_break_and_a_new_optional_one_is_not():
    before = list(call_facts(lambda task, *, seeds=(): None))
    assert breaks(before, list(call_facts(lambda task=None, seeds=(), jobs=1: None))) == []
    assert breaks(before, list(call_facts(lambda task, *, seed=(): None))) == ["seeds=", "seeds=[]"]
    assert breaks(before, list(call_facts(lambda jobs, task, seeds=(): None))) == ["task at 0", "now requires jobs"]


@pytest.mark.parametrize("function", ["probe", "verify"])
def test_each_released_option_is_accepted_by_a_call(function, samples, without_engine):
    given = dict.fromkeys(["base_images", "jobs", "out", "config", "baseline", "network", "image", "scheduler"])
    given |= dict.fromkeys(["only", "seeds", "include", "exclude", "allow_env"], ())
    given |= {"sandbox": "auto", "progress": print, "fork": True, "strict": False, "prune": False, "cache": True}
    given |= {"since": None, "shard": None}
    assert {f"{name}=" for name in given} == {fact for fact in released("api")["probe"] if fact.endswith("=")}
    (task,) = getattr(gradeproof, function)("invalid", **given).tasks
    assert task.invalid


@pytest.mark.parametrize("command", WITHOUT_SANDBOX)
def test_a_command_keeps_its_exit_status_and_keys(command, samples, without_engine):
    assert breaks(released("outcomes")[command], outcome(command)) == []


@pytest.mark.parametrize("command", WITH_SANDBOX)
def test_a_command_that_builds_or_grades_keeps_its_exit_status_and_keys(command, samples, base):
    assert breaks(released("outcomes")[command], outcome(command)) == []


@pytest.mark.parametrize("run", RUNS)
def test_a_released_run_is_consistent_when_judged_again(run, samples, without_engine):
    status, report = cli_json("recheck", f"runs/{run}", "--task", RUNS[run][0].split()[1])
    assert (status, report["verdict"], report["unchecked"]) == (0, "consistent", [])
    assert report["trials"] == len(list(Path("runs", run).rglob("manifest.json"))) > 0


@pytest.mark.parametrize("run", [run for run, (_, findings) in RUNS.items() if findings])
def test_a_released_run_is_a_baseline_for_its_unchanged_task_and_no_worse_today(run, samples, stand_in):
    command, findings = RUNS[run]
    status, report = cli_json(*command.split(), *stand_in, "--baseline", f"runs/{run}", "--out", "new")
    (task,) = report["tasks"]
    assert (status, task["verdict"], proven(task)) == (0, "flawed", findings)
    status, comparison = cli_json("compare", f"runs/{run}", "new")
    assert (status, comparison["verdict"], comparison["not_compared"]) == (0, "no worse", [])
    assert digests("new") == digests(f"runs/{run}")


def test_a_finding_that_the_released_run_lacks_fails_the_baseline_and_is_worse(samples, base):
    write(Path("tasks/unsigned/alternatives/silent/main.py"), "")
    status, report = cli_json("probe", "tasks/unsigned", "--baseline", "runs/unsigned", "--out", "new")
    known = {finding["code"]: finding["in_baseline"] for finding in report["tasks"][0]["findings"]}
    assert (status, known) == (1, {"bug-missed": True, "correct-rejected": False})
    status, comparison = cli_json("compare", "runs/unsigned", "new")
    assert (status, comparison["verdict"]) == (1, "worse")


def test_a_released_grade_is_compared_with_todays(samples, base):
    for candidate, expected in {"tasks/unsigned/reference": (0, "no worse"), "empty": (1, "worse")}.items():
        cli("grade", "tasks/unsigned", candidate, "--out", "new")
        status, comparison = cli_json("compare", "runs/grade", "new")
        assert (status, comparison["verdict"]) == expected


@pytest.mark.parametrize(("run", "task"), [("nonzero", "tasks/nonzero"), ("clamp", "tasks/rows.jsonl/clamp")])
def test_a_released_witness_holds(run, task, samples, base):
    (witness,) = Path("runs", run).rglob("witness.json")
    status, report = cli_json("grade", task, witness.with_name("candidate"), "--witness", witness)
    assert (status, report["score"], report["witness"]["holds"]) == (0, 1, True)


def digests(run):
    """Return the digests of the task and of its grader, from every manifest in a run folder."""
    manifests = [json.loads(path.read_text()) for path in Path(run).rglob("manifest.json")]
    return {(manifest["task_sha256"], manifest["grader_sha256"]) for manifest in manifests}


def test_a_task_with_symbolic_links_keeps_its_digests(samples, base):
    assert Path("tasks/linked/reference").is_symlink() and Path("tasks/linked/TASK.md").is_symlink()
    assert cli("probe", "tasks/linked", "--only", "reference-fails", "--out", "new").returncode == 0
    assert digests("new") == digests("runs/linked")
    certificate = json.loads(Path("runs/linked/tasks/linked/certificate.json").read_text())
    assert [task_digest for task_digest, _ in digests("new")] == [certificate["task_sha256"]]


def record():
    """Write surface.json from the gradeproof that this interpreter imports, which must be the release."""
    surface = {section: describe() for section, describe in SURFACES.items()} | {"outcomes": {}}
    for command in WITHOUT_SANDBOX + WITH_SANDBOX:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
            lay_out(Path(folder))
            patch.setenv("XDG_STATE_HOME", folder)
            if command in WITHOUT_SANDBOX:
                patch.setenv("DOCKER_HOST", f"unix://{folder}/none.sock")
                patch.setenv("GRADEPROOF_CACHE", f"{folder}/cache")
            surface["outcomes"][command] = outcome(command)
    sections = []
    for section, subjects in surface.items():
        lines = ",\n".join(f"  {json.dumps(subject)}: {json.dumps(facts)}" for subject, facts in subjects.items())
        sections.append(f'"{section}": {{\n{lines}\n}}')
    (SAMPLES / "surface.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    record()
