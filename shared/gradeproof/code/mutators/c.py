"""The mutation operators for C."""

import tree_sitter_c

from gradeproof.code.mutators.c_family import CONSTANTS, OPERATORS, PARTS, STATEMENTS
from gradeproof.code.mutators.grammar import Grammar, swaps

MUTATOR = Grammar(
    tree_sitter_c.language,
    OPERATORS,
    names=swaps(
        "floor ceil, ceil floor, round floor, fmin fmax, fmax fmin, toupper tolower, tolower toupper, strchr strrchr, "
        "strrchr strchr, isdigit isalnum, isalpha isalnum, isalnum isalpha, atol atoi, atoll atoi, fabs abs"
    ),
    numbers=("number_literal",),
    strings=("string_content", "character"),
    ignored=r"#\s*include|(free|perror|assert)\s*\(|fprintf\s*\(\s*stderr",
    replaced=STATEMENTS | CONSTANTS,
    parts=PARTS | {"conditional_expression": ("consequence", "alternative")},
    conditions={"if_statement": ("(1)", "(0)"), "while_statement": ("(0)",)},
)
