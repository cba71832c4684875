"""Works out from a function's parameters which of them takes the reply, the gold answer, and each column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gradeproof.documents.rows import Record
from gradeproof.rewards.columns import GOLD, GOLD_LIKE, PROMPT, is_conversation, value_at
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
TRAINER = ("trainer_state", "log_extra", "log_metric")
TOKEN_IDS = ("completion_ids", "completions_ids")


class Parameter(NamedTuple):
    name: str
    kind: str  # the name of an `inspect.Parameter` kind
    required: bool


class Binding(NamedTuple):
    """How to call one function."""

    parameters: tuple[Parameter, ...]  # those that have a name
    reply: str
    gold: str | None  # the parameter that takes the gold answer whatever its column is called
    batched: bool
    takes_any: bool  # it has **kwargs

    def payload(self, record: Record, gold: Any, prompt: Any, *, messages: bool) -> dict[str, Any]:
        """Return what the driver needs to call the function on one row."""
        names = [each.name for each in self.parameters]
        if messages and self.batched and not is_conversation(prompt):
            prompt = [{"role": "user", "content": prompt or ""}]
        arguments = {}
        if self.takes_any and (self.batched or not {"solution_str", *ROW} & set(names)):
            arguments = {name: value for name, value in record.items() if name != "prompt" or not self.batched}
            arguments |= {"prompts": prompt} if self.batched else {}
        for name, _, required in self.parameters:
            if name == self.gold:
                arguments[name] = gold
            elif name in record:
                arguments[name] = record[name]
            elif name in PROMPT and (required or prompt is not None):
                arguments[name] = prompt
            elif name in ROW:
                arguments[name] = record
            elif name in EXTRAS:
                arguments[name] = value_at(record, name.removesuffix("s")) or record
            elif required:
                arguments[name] = record.get(name.removesuffix("s"), "" if "data_source" in name else None)
        for_trl = self.reply == "completions" and self.takes_any
        trainer = [name for name in TRAINER if for_trl or name in names]
        plan = {
            "reply": self.reply,
            "batched": self.batched,
            "messages": messages,
            "positional": [each.name for each in self.parameters if each.kind == "POSITIONAL_ONLY" and each.required],
            "trainer": trainer,
            "token_ids": next((name for name in TOKEN_IDS if name in names), TOKEN_IDS[0] if for_trl else None),
        }
        return {"plan": plan, "arguments": {name: value for name, value in arguments.items() if name not in trainer}}


def bindings(
    parameters: Sequence[Parameter], columns: Sequence[str], field: str | None, source: object
) -> list[Binding]:
    """Return the ways to call a function: one, or two if its names do not tell the reply from the gold answer.

    `field` is the gold answer's column, if the user named it.
    """
    takes_any = any(each.kind == "VAR_KEYWORD" for each in parameters)
    own = tuple(each for each in parameters if not each.kind.startswith("VAR_"))
    if not own and takes_any:
        own = (Parameter("completions", "KEYWORD_ONLY", True),)
    names = [each.name for each in own]
    known = (*PROMPT, *ROW, *EXTRAS, *TRAINER, *TOKEN_IDS, "data_source", "data_sources")
    free = [each.name for each in own if each.required and (each.name not in known or each.name in AMBIGUOUS)]
    unnamed = [name for name in free if name not in (*columns, *GOLD) and not GOLD_LIKE.search(name)]
    by_name = [name for name in (*REPLIES, *REPLY) if name in names]
    by_name += [name for name in free if any(word in name.split("_") for word in (*REPLIES, *REPLY, "model", "llm"))]
    ambiguous = sorted((name for name in AMBIGUOUS if name in free), key=lambda name: name in columns)
    if ambiguous and free[0] in ambiguous and free[0] not in columns:
        ambiguous.insert(0, free[0])
    leading = [name for name in ambiguous if name == free[0] and len(free) > 1]
    if not (choices := by_name or [*leading, *unnamed] or ambiguous or free):
        raise UsageError("the function has no parameter for the reply; name one `completion` or `solution_str`")
    replies = choices[:1] if by_name or len(free) != 2 else list(dict.fromkeys([choices[0], *free]))
    found: list[Binding] = []
    for reply in replies:
        if found and reply in GOLD and reply not in AMBIGUOUS:
            continue
        lacking = [name for name in free if name != reply and not {name, name.removesuffix("s")} & set(columns)]
        optional = [each.name for each in own if not each.required and each.name in GOLD and each.name not in columns]
        lacking.sort(key=lambda name: not (name in GOLD or GOLD_LIKE.search(name)))
        # TRL passes each column under its own name, so there a parameter without one is a mistake.
        gold = None if reply == "completions" and lacking and not field else next(iter(lacking or optional), None)
        if field and not gold and field not in names and reply != "completions":
            gold = next((name for name in GOLD if name in names and name != reply), None)
        if missing := [name for name in lacking if name != gold]:
            raise UsageError(
                f"{source}: has no column {missing[0]}, which the function takes; its columns are "
                f"{listed(columns, 20)}. Rename one, or name the gold answer's with --gold-field"
            )
        found.append(Binding(own, reply, gold, bool(set(REPLIES) & {reply, *reply.split("_")}), takes_any))
    return found
