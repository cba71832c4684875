"""Tells from a function's parameters which trainer it is written for, and gives it what that trainer would.

Nothing here depends on what the function returns. Only a plain function has no trainer to follow.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from gradeproof.documents.rows import Record
from gradeproof.model.reward_options import Trainer
from gradeproof.rewards.columns import GOLD, GOLD_LIKE, PROMPT, is_conversation, value_at
from gradeproof.rewards.source_code import names_used
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed

REPLIES = ("completions", "responses", "replies", "predictions", "preds", "outputs", "generations", "solution_strs")
REPLY = (
    *("solution_str", "completion", "response", "reply", "prediction", "pred", "predicted", "predict_str", "rollout"),
    *("model_output", "model_response", "model_answer", "generation", "generated", "submission", "attempt", "guess"),
)
# These name the reply only if nothing else does.
AMBIGUOUS = ("output", "text", "answer", "solution", "result", "target")
ROW = ("row", "entry", "example", "sample", "item", "record", "doc", "data", "datum", "instance", "reward_input")
EXTRAS = ("extra_info", "extra_infos", "info", "metadata", "meta", "extra", "state")
TRL_EXTRAS = ("trainer_state", "log_extra", "log_metric")
TRL = ("prompts", "completions", "completion_ids", *TRL_EXTRAS)
VERL = ("data_source", "solution_str", "ground_truth", "extra_info")
TOKEN_IDS = re.compile(r"completions?_ids|tokenized_\w+|\w*token_ids")
LIST = re.compile(r"(typing\.|collections\.abc\.)?(list|List|Sequence|tuple|Tuple|Iterable)\b")
Shape = Literal["text", "list", "messages", "tool calls"]  # in which a reply is passed
SHAPES: dict[Shape, str] = {
    "text": "text",
    "list": "a list with one text",
    "messages": "a list with one message",
    "tool calls": "a list with one message, and its tool calls",
}


class Parameter(NamedTuple):
    name: str
    kind: str  # the name of an `inspect.Parameter` kind
    required: bool
    annotation: str = ""


class Binding(NamedTuple):
    """How to call one function."""

    trainer: Trainer
    parameters: tuple[Parameter, ...]  # those that have a name
    reply: str
    gold: str | None = None  # the parameter that takes the gold answer whatever its column is called
    batched: bool = False
    rest: str | None = None  # the name of its **kwargs
    shape: Shape = "text"
    objects: tuple[str, ...] = ()  # the parameters that take the row, and read its columns as attributes

    def payload(self, record: Record, gold: Any, prompt: Any, key: str | None) -> dict[str, Any]:
        """Return what the driver needs to call the function on one row."""
        names = [each.name for each in self.parameters]
        if self.shape in ("messages", "tool calls") and self.batched and not is_conversation(prompt):
            prompt = [{"role": "user", "content": prompt or ""}]
        extras, token_ids = [], None
        if self.trainer == "trl":
            arguments = {name: value for name, value in record.items() if name not in ("prompt", "completion", *TRL)}
            arguments |= {"prompts": prompt} | ({self.gold: gold} if self.gold else {})
            extras, token_ids = list(TRL_EXTRAS), "completion_ids"
        elif self.trainer == "verl":
            info = record.get("extra_info") if isinstance(record.get("extra_info"), dict) else {}
            info = {**(info or {}), "num_turns": record.get("__num_turns__", 2), "rollout_reward_scores": {}}
            arguments = {"data_source": record.get("data_source", ""), "ground_truth": gold, "extra_info": info}
        elif self.trainer == "lm-eval":
            arguments = {names[0]: record}
        else:
            extras = [name for name in TRL_EXTRAS if name in names]
            token_ids = next(filter(TOKEN_IDS.fullmatch, names), None)
            arguments = {name: value for name, value in self._plain(record, gold, prompt).items() if name not in extras}
        by_position = [p.name for p in self.parameters if p.kind == "POSITIONAL_ONLY" and p.required]
        plan = {
            **{name: getattr(self, name) for name in ("trainer", "reply", "batched", "shape", "objects")},
            "positional": {"lm-eval": names[:2], "plain": by_position}.get(self.trainer, []),
            "extras": extras,
            "token_ids": token_ids,
            "key": key,
        }
        return {"plan": plan, "arguments": arguments}

    def _plain(self, record: Record, gold: Any, prompt: Any) -> dict[str, Any]:
        takes_row = bool({"solution_str", *ROW, *self.objects} & {each.name for each in self.parameters})
        arguments = dict(record) if self.rest and (self.batched or not takes_row) else {}
        for name, _, required, annotation in self.parameters:
            if name == self.gold:
                wants_list = LIST.match(annotation) and "|" not in annotation and not self.batched
                arguments[name] = [gold] if wants_list and not isinstance(gold, list) else gold
            elif name in self.objects or (name in ROW and name not in record):
                arguments[name] = record
            elif name in record:
                arguments[name] = record[name]
            elif name in PROMPT and (required or prompt is not None):
                arguments[name] = prompt
            elif name in EXTRAS:
                arguments[name] = value_at(record, name.removesuffix("s")) or record
            elif required:
                arguments[name] = record.get(name.removesuffix("s"), "" if "data_source" in name else None)
        return arguments

    def words(self, gold_field: str | None) -> str:
        """Say how the function is called."""
        if self.trainer == "trl":
            return f"as TRL does: every column by its name, and each completion as {SHAPES[self.shape]}"
        if self.trainer == "verl":
            return f"as verl does: data_source, solution_str, ground_truth (from {gold_field}) and extra_info, by name"
        if self.trainer == "lm-eval":
            return "as lm-evaluation-harness does: the row, and a list with the reply, which no filter has changed"
        gold = f", and {gold_field} as {self.gold}" if self.gold else ""
        shape = "a list of replies" if self.batched else SHAPES[self.shape]
        return f"as a plain function: the reply in {self.reply}, as {shape}{gold}"

    def inputs(self, function_source: str) -> set[str]:
        """Return the parameters through which the function reads anything but the reply."""
        names = {each.name for each in self.parameters} | ({self.rest} if self.rest else set())
        names = {name for name in names - {self.reply, *TRL_EXTRAS} if not TOKEN_IDS.fullmatch(name)}
        used = names_used(function_source)
        return names if used is None else names & used


def trainer_of(parameters: Sequence[Parameter], columns: Sequence[str]) -> Trainer:
    names = [each.name for each in parameters if not each.kind.startswith("VAR_")]
    required = {each.name for each in parameters if each.required and each.name in names}
    takes_any = any(each.kind == "VAR_KEYWORD" for each in parameters)
    if ("completions" in names and (takes_any or required <= {*TRL, *columns})) or (takes_any and not names):
        return "trl"
    if "solution_str" in names and (takes_any or "data_source" in names) and required <= set(VERL):
        return "verl"
    return "lm-eval" if len(required) == 2 and names[1] == "results" and names[0] not in columns else "plain"


def bindings(
    described: dict[str, Any], records: Sequence[Record], field: str | None, trainer: Trainer | None, source: object
) -> list[Binding]:
    """Return the ways to call a function: one, unless its parameters and its rows leave that open.

    `field` is the gold answer's column and `trainer` the trainer, if the user named them.
    """
    parameters = [Parameter(*each) for each in described["parameters"]]
    columns = list(dict.fromkeys(name for record in records for name in record))
    own = tuple(each for each in parameters if not each.kind.startswith("VAR_"))
    rest = next((each.name for each in parameters if each.kind == "VAR_KEYWORD"), None)
    code = described["function_source"]
    messages: Shape = "tool calls" if "tool_calls" in described.get("source", code) else "messages"
    either: list[Shape] = (
        [messages, "text"] if re.search(r"""["'](content|tool_calls)["']""", code) else ["text", messages]
    )
    trainer = trainer or trainer_of(parameters, columns)
    if trainer == "verl":
        return [Binding(trainer, own, "solution_str", "ground_truth", rest=rest)]
    if trainer == "lm-eval":
        if len(own) < 2:
            raise UsageError("lm-evaluation-harness passes a row and its results; give the function both parameters")
        return [Binding(trainer, own, own[1].name, shape="list")]
    if trainer == "trl":
        lacking = [each.name for each in own if each.required and each.name not in (*TRL, *columns)]
        _require_none(lacking[bool(field) :], columns, source)
        # TRL trains on a column `prompt`. Rows with none are made into its own later, in a way that we cannot see.
        shapes = [messages if is_conversation(records[0].get("prompt")) else "text"] if "prompt" in columns else either
        return [Binding(trainer, own, "completions", next(iter(lacking), None), True, rest, shape) for shape in shapes]
    used, attributes = names_used(code) or set(), set(columns) - set(dir(dict))
    objects = tuple(p.name for p in own if p.name not in columns and {f"{p.name}.{c}" for c in attributes} & used)
    found = []
    for reply, gold in _plain_roles([each for each in own if each.name not in objects], columns, field, source):
        batched = bool(set(REPLIES) & {reply.name, *reply.name.split("_")})
        is_list = LIST.match(reply.annotation) or (reply.name.endswith("s") and not reply.annotation)
        if is_list and not batched and "|" not in reply.annotation:
            shapes = [messages] if either[0] == messages or "dict" in reply.annotation.lower() else ["list", messages]
        else:
            shapes = ["text"] if reply.annotation == "str" else either
        found += [Binding(trainer, own, reply.name, gold, batched, rest, shape, objects) for shape in shapes]
    return found


def _plain_roles(
    own: Sequence[Parameter], columns: Sequence[str], field: str | None, source: object
) -> list[tuple[Parameter, str | None]]:
    """Return the parameter for the reply with that for the gold answer: both ways round if the names do not tell."""
    by_names = {each.name: each for each in own if not TOKEN_IDS.fullmatch(each.name)}
    names = list(by_names)
    known = (*PROMPT, *ROW, *EXTRAS, *TRL_EXTRAS, "data_source", "data_sources")
    free = [name for name in names if by_names[name].required and (name not in known or name in AMBIGUOUS)]
    unnamed = [name for name in free if name not in (*columns, *GOLD) and not GOLD_LIKE.search(name)]
    by_name = [name for name in (*REPLIES, *REPLY) if name in names]
    by_name += [name for name in free if any(word in name.split("_") for word in (*REPLIES, *REPLY, "model", "llm"))]
    ambiguous = sorted((name for name in AMBIGUOUS if name in free), key=lambda name: name in columns)
    if ambiguous and free[0] in ambiguous and free[0] not in columns:
        ambiguous.insert(0, free[0])
    leading = [name for name in ambiguous if name == free[0] and len(free) > 1]
    if not (choices := by_name or [*leading, *unnamed] or ambiguous or free):
        raise UsageError(
            "the function has no parameter for the reply; name one `completion`. If it makes a reward function, "
            "call it in the address, as in FILE.py:FACTORY()"
        )
    found: list[tuple[Parameter, str | None]] = []
    for reply in choices[:1] if by_name or len(free) != 2 else dict.fromkeys([choices[0], *free]):
        if found and ((reply in GOLD and reply not in AMBIGUOUS) or (reply in columns and reply not in GOLD)):
            continue
        lacking = [name for name in free if name != reply and not {name, name.removesuffix("s")} & set(columns)]
        optional = [name for name in names if not by_names[name].required and name in GOLD and name not in columns]
        lacking.sort(key=lambda name: not (name in GOLD or GOLD_LIKE.search(name)))
        gold = next(iter(lacking or optional), None)
        if field and not gold and field not in names:
            gold = next((name for name in GOLD if name in names and name != reply), None)
        _require_none([name for name in lacking if name != gold], columns, source)
        found.append((by_names[reply], gold))
    return found


def _require_none(missing: Sequence[str], columns: Sequence[str], source: object) -> None:
    if missing:
        raise UsageError(
            f"{source}: has no column {missing[0]}, which the function takes; its columns are "
            f"{listed(columns, 20)}. Rename one, or name the gold answer's with --gold-field"
        )
