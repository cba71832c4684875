"""Rows for the reward functions of tests/tasks/rewards, in the shapes that people give them."""

import ast
import json
from pathlib import Path

FUNCTIONS = Path(__file__).parent / "tasks/rewards"
PAIRS = [(17, 25), (3, 4), (120, 87), (9, -30), (55, 41), (-8, -7), (640, 360), (14, 19), (71, 2), (230, 18)]
CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Kenya": "Nairobi",
    "Peru": "Lima",
    "Norway": "Oslo",
    "Egypt": "Cairo",
    "Canada": "Ottawa",
    "India": "New Delhi",
}
CITIES = [city for city in CAPITALS.values() if " " not in city]
SYSTEM = {"role": "system", "content": "Think step by step, and put the answer in \\boxed{}."}

ROWS = {
    "sums": [{"question": f"What is {a} + {b}?", "answer": a + b, "weight": 1 + a % 3} for a, b in PAIRS],
    "worked": [{"question": f"Add {a} and {b}.", "answer": f"{a} + {b} = {a + b}\n#### {a + b:,}"} for a, b in PAIRS],
    "verl": [
        {
            "data_source": "math" if a % 3 == 0 else "gsm8k",
            "prompt": [{"role": "user", "content": f"What is {a} + {b}?"}],
            "reward_model": {"style": "rule", "ground_truth": str(a + b)},
            "extra_info": {"index": at, "answer": f"{a} + {b} is easy."},
        }
        for at, (a, b) in enumerate(PAIRS)
    ],
    "chat": [
        {"prompt": [SYSTEM, {"role": "user", "content": f"What is {a} + {b}?"}], "solution": str(a + b)}
        for a, b in PAIRS
    ],
    "odd_names": [
        {"nr": at, "Stem": f"What is the capital of {country}?", "Lösung": city}
        for at, (country, city) in enumerate(CAPITALS.items())
        if city in CITIES
    ],
    "yes_no": [{"question": f"Is {n} odd?", "label": n % 5 > 0} for n in (1, 3, 10, 7, 9, 20, 11, 13, 30, 17)],
    "choices": [
        {"question": f"What is the capital of {country}?", "choices": options, "label": at % 4}
        for at, (country, city) in enumerate(CAPITALS.items())
        if (
            options := [f"Town {at}{n}" for n in range(at % 4)]
            + [city]
            + [f"Village {at}{n}" for n in range(3 - at % 4)]
        )
    ],
    "aliases": [
        {"query": f"What is the capital of {k}?", "answers": [v, f"the city of {v}"]} for k, v in CAPITALS.items()
    ],
    "lists": [
        {"prompt": f"List the divisors of {n}.", "answer": [d for d in range(1, n + 1) if n % d == 0]}
        for n in range(8, 18)
    ],
    "factors": [
        {
            "prompt": f"Name a prime factor of {2 * p if p < 29 else 3 * p}.",
            "n": 2 * p if p < 29 else 3 * p,
            "answer": p,
        }
        for p in (3, 5, 7, 11, 13, 17, 19, 23, 29, 31)
    ],
    "estimates": [{"prompt": f"Estimate {n} squared, to within 10%.", "answer": n * n} for n in range(20, 60, 4)],
}
PROGRAMS = {
    "add": ("a + b", [22, 33, 41]),
    "multiply": ("a * b", [85, 116, 264]),
    "larger": ("a if a > b else b", [17, 29, 33]),
    "subtract": ("a - b", [12, -25, 25]),
    "remainder": ("a % b", [2, 4, 1]),
}
ROWS["programs"] = [
    {
        "question": f"Write a Python function {name}(a, b).",
        "function_name": name,
        "tests": list(zip([[17, 5], [4, 29], [33, 8]], answers, strict=True)),
        "solution": f"def {name}(a, b):\n    return {body}\n",
    }
    for name, (body, answers) in PROGRAMS.items()
]
ROWS["unsolved"] = [{name: row[name] for name in row if name != "solution"} for row in ROWS["programs"]]
ROWS["texts"] = [{"prompt": f"What is {a} + {b}?", "answer": str(a + b)} for a, b in PAIRS]
ROWS["trl_worked"] = [{"prompt": row["question"], "answer": row["answer"]} for row in ROWS["worked"]]
ROWS["trl_numbers"] = [{"prompt": row["question"], "answer": row["answer"]} for row in ROWS["sums"]]
ROWS["words"] = [{"prompt": f"Write a line with the word {city}.", "word": city} for city in CITIES]
ROWS["verl_words"] = [
    {"data_source": "words", "prompt": row["prompt"], "reward_model": {"ground_truth": row["word"]}}
    for row in ROWS["words"]
]
ROWS["limits"] = [{"prompt": f"Greet me in at most {n} words.", "limit": n} for n in (9, 4, 12, 5, 30, 6)]
ROWS["primes"] = [
    {"prompt": f"Name a prime above {n}, and below twice that.", "n": n, "example": str(prime)}
    for n, prime in ((20, 23), (90, 97), (8, 11), (50, 53), (200, 211), (140, 149))
]
ROWS["bare_primes"] = [{"prompt": row["prompt"], "n": row["n"]} for row in ROWS["primes"]]
ROWS["countdown"] = [
    {"prompt": f"Make {target} from {numbers} with + - * /.", "numbers": numbers, "target": target}
    for numbers, target in (([8, 2, 3], 7), ([9, 3, 5], 15), ([20, 4, 6], 11), ([7, 5, 2], 33), ([12, 6, 10], 8))
]
ROWS["calls"] = [
    {
        "prompt": [{"role": "user", "content": f"Get the forecast for the capital of {country}, day {at + 2}."}],
        "answer": [{"name": ("forecast", "weather")[at % 2], "arguments": {"city": city, "day": at + 2}}],
    }
    for at, (country, city) in enumerate(CAPITALS.items())
]
ROWS["essays"] = [{"prompt": f"Write about {city}."} for city in CITIES]


def write_rows(folder, name):
    path = folder / f"{name}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS[name]))
    return path


def functions_in(name):
    """The words of the docstring of each public function in a file, by the function's name."""
    nodes = ast.parse((FUNCTIONS / name).read_text()).body
    public = (
        node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[0] != "_"
    )
    return {node.name: ast.get_docstring(node).split() for node in public}
