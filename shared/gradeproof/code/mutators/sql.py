"""The mutation operators for SQL."""

import re
from collections.abc import Iterator

import tree_sitter_sql
from tree_sitter import Node

from gradeproof.code.mutators.grammar import Grammar, replacing, swaps, text_of
from gradeproof.code.mutators.language import Edit

DROPPED = ("where", "having", "order_by", "limit", "offset", "keyword_distinct", "direction", "filter_expression")
# A line for the client and not the database, such as sqlite3's `.mode csv` or psql's `\copy`.
CLIENT_LINE = re.compile(r"^[ \t]*[.\\][a-z].*", re.MULTILINE)


def _clauses(node: Node, text: str) -> Iterator[Edit]:
    own = text_of(node, text).lower()
    after = node.next_sibling.type if node.next_sibling else None
    before = node.prev_sibling.type if node.prev_sibling else None
    if node.type in DROPPED:
        yield replacing(node, "clause", "DESC" if own == "asc" else "")
    elif node.type == "order_target":
        if node.children[-1].type != "direction":
            yield Edit("clause", node.end_byte, node.end_byte, " DESC")
        if before == "," and node.prev_sibling:
            yield Edit("clause", node.prev_sibling.start_byte, node.end_byte, "")
    elif node.type == "keyword_left" and node.next_sibling and after in ("keyword_join", "keyword_outer"):
        yield Edit("clause", node.start_byte, node.next_sibling.end_byte, "JOIN" if after == "keyword_join" else "")
    elif node.type == "keyword_inner" or (node.type == "keyword_join" and before is None):
        yield replacing(node, "clause", "LEFT" if own == "inner" else "LEFT JOIN")
    elif node.type == "keyword_union" and after != "keyword_all":
        yield replacing(node, "clause", "UNION ALL")
    elif node.type == "keyword_all" and before == "keyword_union":
        yield replacing(node, "clause", "")
    elif node.type == "statement" and own.startswith(("update", "delete", "insert")):
        yield replacing(node, "statement", "SELECT 1 WHERE 0 = 1")
    elif node.type == "invocation" and re.match(r"(coalesce|ifnull|round|abs|lower|upper|trim)\b", own):
        yield replacing(node, "call", f"({text_of(node.child_by_field_name('parameter'), text)})")


MUTATOR = Grammar(
    tree_sitter_sql.language,
    {
        "comparison": swaps("< <= >, <= < >=, > >= <, >= > <=, = <> >=, <> =, != =")
        | {"is": ("IS NOT",), "is not": ("IS",), "in": ("NOT IN",), "not in": ("IN",), "like": ("NOT LIKE", "=")},
        "arithmetic": swaps("+ -, - +, * + /, / *, % /"),
        "condition": swaps("and OR, or AND"),
    },
    names=swaps("min MAX, max MIN, sum MAX AVG, avg SUM MAX, rank DENSE_RANK ROW_NUMBER, dense_rank RANK, lag LEAD"),
    numbers=("literal",),
    strings=("literal",),
    ignored=r"(?i)(pragma|create\s+(unique\s+)?index)\b",
    parts={"binary_expression": ("left", "right"), "unary_expression": ("operand",)},
    extra=_clauses,
    folds_case=True,
    foreign=CLIENT_LINE,
)
