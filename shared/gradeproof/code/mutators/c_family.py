"""The mutation operators that C and JavaScript share."""

from gradeproof.code.mutators.grammar import swaps

OPERATORS = {
    "comparison": swaps("< <= > !=, <= < >= ==, > >= < !=, >= > <= ==, == != <= >=, != == < >"),
    "arithmetic": swaps(
        "+ - *, - +, * + /, / * %, % /, & |, | &, ^ |, << >>, >> <<, += -= =, -= +=, *= +=, ++ --, -- ++"
    ),
    "condition": swaps("&& ||, || &&"),
}
STATEMENTS = {
    "expression_statement": (";",),
    "return_statement": (";",),
    "break_statement": (";",),
    "continue_statement": (";", "break;"),
}
CONSTANTS = {"true": ("false",), "false": ("true",)}
PARTS = {"binary_expression": ("left", "right"), "unary_expression": ("argument",)}
