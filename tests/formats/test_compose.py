"""A compose file's values are those that Docker Compose 5.5 gives, and the host's variables need permission."""

import pickle

import pytest

from gradeproof.formats.container.variables import resolved
from gradeproof.util.errors import NotRunError, UsageError
from support import append, loaded, write

pytestmark = pytest.mark.quick

# With S=s and E= in task.toml, and U unset.
VALUES = {
    "a${U:-x}b": "axb",
    "${E-x}|${E:-x}|${U-x}": "|x|x",
    "${E+y}|${E:+y}|${U+y}|${S:+y$$}": "y|||y$",
    "$1 $ a$ $$X $$$S ${S}x $S-y": "$1 $ a$ $X $s sx s-y",
    "$${S}": "${S}",
    "${U:-${S}-{a}} ${U:-a}b}": "s-{a} ab}",
    "${U:-$${S}} ${U:-a{b} c": "${S} a{b c",
    "${S:?needed}$U": "s",
    "${ENV_VERIFIER_LOGS_PATH}/x": "/logs/verifier/x",
    "$ENV_AGENT_LOGS_PATH $ENV_ARTIFACTS_PATH": "/logs/agent /logs/artifacts",
    "${CPUS} ${MEMORY}": "1 512M",
    "${DOT} ${DOT2}": "a b sz",
    "true": "true",
    "False": "false",
    "yes": "yes",
    "off": "off",
    "1.10": "1.1",
    "1.0": "1",
    "010": "8",
    "1:30": "1:30",
    "": None,
}


def settings_with(task, service):
    append(task / "task.toml", '[environment]\ncpus = 1\nmemory_mb = 512\nenv = { S = "s", E = "" }')
    write(task / "environment/.env", 'DOT="a b" # why\nexport DOT2=${S}z\nLOOP=${LOOP}\n')
    (task / "environment/docker-compose.yaml").write_text(f"services:\n  main:\n    {service}\n")
    return pickle.loads(pickle.dumps(loaded(task))).site.settings


@pytest.mark.parametrize("written", VALUES)
def test_a_value_is_expanded_as_compose_does(greet, monkeypatch, written):
    monkeypatch.setenv("U", "of the host")
    settings = settings_with(greet, f"environment:\n      V: {written}")
    assert resolved(settings.env, ()).get("V") == VALUES[written]


def test_the_hosts_variable_needs_permission_and_loses_only_to_task_toml(greet, monkeypatch):
    for name in ("U", "S", "DOT"):
        monkeypatch.setenv(name, "host")
    variables = settings_with(greet, "environment: [U, 'A=${U?} $S $DOT $LOOP']").env
    assert resolved(variables, ("U", "S", "DOT")) == {"U": "host", "A": "host s host ", "S": "s", "E": ""}
    with pytest.raises(NotRunError, match="--allow-env U"):
        resolved(variables, ())


def test_other_settings_are_expanded_too(greet):
    service = """working_dir: ${U:-/srv}/$S
    command: tail -f /dev/null
    build: {context: "${CONTEXT_DIR}"}
    deploy: {resources: {limits: {cpus: "${CPUS}", memory: 1.5gb}}}
    volumes: ["${HOST_AGENT_LOGS_PATH}:${ENV_AGENT_LOGS_PATH}"]"""
    settings = settings_with(greet, service)
    assert (settings.working_dir, settings.cpus, settings.memory_mb) == ("/srv/s", 1, 1536)


@pytest.mark.parametrize(
    ("service", "error", "words"),
    [
        ("environment: ['A=${']", UsageError, r"write \$\$"),
        ("environment: ['A=${B:x}']", UsageError, "malformed"),
        (f"environment: ['A={'${B:-' * 2000}{'}' * 2000}']", UsageError, "docker-compose.yaml"),
        ("command: [sh, -c, 'server & sleep infinity']", NotRunError, "a compose command"),
        ("volumes: ['${HOST_VERIFIER_LOGS_PATH}:/app']", NotRunError, "a compose volume"),
        ("platform: linux/s390x", NotRunError, "the platform linux/s390x"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_compose_refuses_or_the_runner_lacks_is_named(greet, service, error, words):
    with pytest.raises(error, match=words):
        resolved(settings_with(greet, service).env, ())
