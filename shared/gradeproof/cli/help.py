"""Lists a command's flags under headings in `--help`."""

from typing import Any

from typer.core import TyperCommand

FEW = 8  # So few flags need no headings.
OWN = "Options"  # the heading of a flag that has no other
GROUPS = {
    "Which tasks": "include exclude since shard",
    "What is tried": "only candidates reference seed repeat budget no-fork dry-run",
    "What counts": "strict baseline config",
    "The model": "model base-url api-key-env max-tokens temperature max-turns token-limit timeout retries",
    "The model that judges": "judge-model judge-base-url judge-api-key-env",
    "Your own agent": "agent agent-folder agent-seconds",
    "Output": "out json verbose mode help",
    "Where trials run": "sandbox jobs scheduler no-cache allow-env",
    "Images and container tasks": "base-image image network prefetch reward-key prune",
    "A reward function's rows": "data rows gold-field prompt-field example-field reply-template replies",
    "Calling a reward function": "trainer score-key sum weights python allow-read",
    "A reward function's judge": "verdict reward-judge-url reward-judge-model reward-judge-key-env "
    "reward-judge-requests",
}
HEADINGS = {f"--{flag}": heading for heading, flags in GROUPS.items() for flag in flags.split()}


class GroupedHelp(TyperCommand):
    # Typer's releases differ in whose Context and HelpFormatter they pass.
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        flags = {flag for parameter in parameters for flag in parameter.opts if flag.startswith("--")}
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Arguments", OWN, *GROUPS)}
        for parameter in parameters:
            flag = parameter.opts[0]
            # With no model, --timeout limits the command itself.
            is_own = len(flags) <= FEW or (flag == "--timeout" and "--model" not in flags)
            heading = "Arguments" if flag not in flags else OWN if is_own else HEADINGS.get(flag, OWN)
            sections[heading] += filter(None, [parameter.get_help_record(ctx)])
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
