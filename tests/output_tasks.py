"""Small tasks for each type of output, model-written and model-labelled: flawed ones, and sound ones that tempt."""

import configparser
import csv
import io
import json
import re
import sqlite3
import tomllib
from contextlib import closing
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pypdf
import yaml
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, RectangleObject, TextStringObject

from in_memory import Crash, MemoryTask

STOCK = {"bolt": 120, "nut": 75, "washer": 310, "rivet": 44, "hinge": 19, "clamp": 62, "spring": 87}
LEDGER = {"ledger.csv": "part,pieces\n" + "".join(f"{part},{n - 5}\n{part},5\n" for part, n in STOCK.items())}
ROWS = [{"part": part, "pieces": n} for part, n in STOCK.items()]
TABLE = "part,pieces\n" + "".join(f"{part},{n}\n" for part, n in STOCK.items())
MARKDOWN = "| part | pieces |\n|---|---|\n" + "".join(f"| {part} | {n} |\n" for part, n in STOCK.items())
PAIRS = [(part, str(n)) for part, n in STOCK.items()]
ENGLISH = (
    "`/app/ledger.csv` lists deliveries. Write `/app/{}` with one row for each `part`, and the sum of its `pieces`."
)
GERMAN = "In `/app/ledger.csv` stehen Lieferungen. Schreibe `/app/{}` mit `part` und der Summe von `pieces` je Teil."
FRENCH = "Le fichier `/app/ledger.csv` contient les livraisons. Écrivez dans `/app/{}` la somme de `pieces` par `part`."
CHINESE = "`/app/ledger.csv` 是送货记录。请把每个 `part` 的 `pieces` 总和写入 `/app/{}`。"


def same(got, want):
    return json.dumps(got, sort_keys=True) == json.dumps(want, sort_keys=True)


def table(data):
    return [(row["part"], row["pieces"]) for row in csv.DictReader(io.StringIO(data.decode()))]


def database():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE stock (part TEXT, pieces INTEGER)")
        db.executemany("INSERT INTO stock VALUES (?, ?)", STOCK.items())
        db.commit()
        return db.serialize()


def query(data, statement):
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(data)
        return db.execute(statement).fetchall()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def cells(data):
    return list(openpyxl.load_workbook(io.BytesIO(data), data_only=True).active.values)


def form(values):
    writer, fields = pypdf.PdfWriter(), ArrayObject()
    writer.add_blank_page(400, 400)
    for number, (name, value) in enumerate(values.items()):
        texts = {"/T": name, "/V": value, "/DA": "/Helv 10 Tf 0 g"}
        widget = {NameObject(key): TextStringObject(text) for key, text in texts.items()}
        widget |= {NameObject("/Subtype"): NameObject("/Widget"), NameObject("/FT"): NameObject("/Tx")}
        widget[NameObject("/Rect")] = RectangleObject([10, 30 * number, 200, 30 * number + 20])
        fields.append(writer.add_annotation(0, DictionaryObject(widget)).indirect_reference)
    writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): fields})
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def filled(data):
    return {name: field.value for name, field in pypdf.PdfReader(io.BytesIO(data)).get_fields().items()}


def array(values):
    np.save(saved := io.BytesIO(), np.array(values))
    return saved.getvalue()


def is_near(data):
    got = np.load(io.BytesIO(data))
    return got.shape == (len(SHARES),) and bool((abs(got - SHARES) <= 0.001).all())


def sections(data):
    (parser := configparser.ConfigParser()).read_string(data.decode())
    return {name: dict(parser[name]) for name in parser.sections()}


def items(data):
    return [(each.get("part"), each.text) for each in ElementTree.fromstring(data)]


def stock(name, data, grader, prompt=ENGLISH):
    return MemoryTask(prompt.format(name), {name: data}, lambda files: grader(files[name]), LEDGER)


def answer(prompt, value, grader, inputs=LEDGER, **more):
    """A task whose one output is out.json."""
    return MemoryTask(
        prompt, {"out.json": json.dumps(value)}, lambda f: grader(json.loads(f["out.json"])), inputs, **more
    )


def is_number(value):
    return type(value) in (int, float)


def has_steps(got):
    return same([row["step"] for row in got], [1, 2, 3])


def crashing(got):
    try:
        return len(set(got["parts"])) == len(got["parts"]) and sorted(got["parts"]) == ["hinge", "rivet"]
    except TypeError as error:
        raise Crash(error) from None


SHEET = workbook([("part", "pieces"), *STOCK.items()])
SHARES = [n / 717 for n in STOCK.values()]
TOML = "".join(f"{part} = {n}\n" for part, n in STOCK.items())
INI = "\n".join(f"[{part}]\npieces = {n}\n" for part, n in STOCK.items())
XML = "<stock>" + "".join(f'<pieces part="{part}">{n}</pieces>' for part, n in STOCK.items()) + "</stock>"
LAST_WINS = "Write `/app/{}` with %s line per `part`, which has the `pieces` of its last delivery in `/app/ledger.csv`."
SALE = {"buyer_name": "Ann Lee", "seller_name": "Bo Park", "price": "4800", "town": "Derby"}
SALE_PROMPT = "Remplissez `/app/vente.pdf` : Ann Lee achète à Bo Park, pour 4800 euros, dans la ville de Derby."
MEAN = "Write `/app/out.json`, an object whose `mean` is the mean of the `pieces` in `/app/ledger.csv`, to within 0.01."
COSTLY = (
    "Write the `mean` weight of the parts, in grams, from `/app/ledger.csv` to `/app/out.json`. "
    "Brass is costly, so it has to be within 0.5 kg of the true value."
)
MOST = "Which `part` in `/app/ledger.csv` has the most `pieces`? Write it to `/app/{}`."
KILN = "In `/app/out.json`, for the stoneware firing, set `peak` to 1240 and `hold` to {}."
HEATER = "Tune the heater. You can take at least 3 steps. Log each step's `heater_power` in `/app/out.json`. "
POWERS = [{"step": n, "heater_power": power} for n, power in enumerate((80.5, 45.5, 30.5), 1)]
PLAN = "Design a town for the highest bonus, in `/app/out.json`.\n1) {}\n2) Keep it small.".format(
    "The sum of `bonuses` must equal `total`"
)
SCHEMA = {
    "type": "object",
    "properties": {"late": {"type": "integer"}, "level": {"$ref": "#/$defs/level"}},
    "$defs": {"level": {"type": "integer", "minimum": 1, "maximum": 5}},
}
BOUND = "Rate the deliveries in `/app/ledger.csv`. `/app/out.json` must conform to `/app/out.schema.json`."
WITH_SCHEMA = LEDGER | {"out.schema.json": json.dumps(SCHEMA)}

# Each flawed task, with words of the finding or the question that shows its fault.
FLAWED = {
    "any line may have the answer": (
        MemoryTask(
            "Which part in `/app/parts.psv` has the most pieces? Write `Order: <part>` to `/app/a.txt`.",
            {"a.txt": "Order: washer\n"},
            lambda f: b"Order: washer" in f["a.txt"].splitlines(),
            {"parts.psv": TABLE.replace(",", "|")},
        ),
        "lists every possible answer",
    ),
    "npy passes NaN": (
        stock("t.npy", array(SHARES), lambda d: not abs(np.load(io.BytesIO(d)) - SHARES).max() > 0.001),
        "NaN at [0]",
    ),
    "toml checks only the names": (stock("t.toml", TOML, lambda d: [*tomllib.loads(d.decode())] == [*STOCK]), "wrong"),
    "ini is compared as text": (stock("t.ini", INI, lambda d: d.decode() == INI), "other spacing"),
    "xml lets the last row win": (stock("t.xml", XML, lambda d: dict(items(d)) == dict(PAIRS)), "contradictory"),
    "exactly one row, and the last wins": (
        stock("t.csv", TABLE, lambda d: dict(table(d)) == dict(PAIRS), LAST_WINS % "exactly one"),
        "contradictory",
    ),
    "a tolerance around the true value": (
        answer(
            COSTLY.replace("kg", "g"),
            {"mean": 5121.4},
            lambda g: is_number(g["mean"]) and abs(g["mean"] - 5121.4) < 200,
        ),
        "moved by",
    ),
    "a tolerance before the file is named": (
        answer(
            "Compute the mean of `/app/ledger.csv`, accurate to 0.1. Write the `mean` to `/app/out.json`.",
            {"mean": 51.21},
            lambda g: is_number(g["mean"]) and abs(g["mean"] - 51.21) < 5,
        ),
        "moved by",
    ),
    "pdf finds an amount within another": (
        MemoryTask(
            SALE_PROMPT,
            {"vente.pdf": form(SALE)},
            lambda f: all(SALE[k] in v for k, v in filled(f["vente.pdf"]).items()),
        ),
        "2400, 4800, 7200",
    ),
    "only the sum is checked": (
        stock(
            "t.json",
            json.dumps(STOCK),
            lambda d: sorted(t := json.loads(d)) == sorted(STOCK) and same(sum(t.values()), 717),
        ),
        "swapped",
    ),
    "zero is within the tolerance": (
        answer(
            "Write `/app/out.json`, whose `rate` is the share of the `pieces` in `/app/ledger.csv` that are broken.",
            {"rate": 0.0014},
            lambda g: is_number(g["rate"]) and abs(g["rate"] - 0.0014) < 0.01,
        ),
        "0.0014 was changed",
    ),
    "only the start is compared": (
        stock("a.txt", "washer\n", lambda d: d.startswith(b"washer"), MOST),
        "more characters",
    ),
    "csv skips a middle row": (
        stock("t.csv", TABLE, lambda d: len(t := table(d)) == 7 and t[:2] + t[3:] == PAIRS[:2] + PAIRS[3:], GERMAN),
        "changed the other way",
    ),
    "jsonl checks the first rows only": (
        stock(
            "t.jsonl",
            "\n".join(map(json.dumps, ROWS)),
            lambda d: len(r := list(map(json.loads, d.splitlines()))) == 7 and same(r[:4], ROWS[:4]),
            CHINESE,
        ),
        "changed the other way",
    ),
    "json skips one key": (
        stock(
            "t.json",
            json.dumps(STOCK),
            lambda d: same({**(t := json.loads(d)), "rivet": 44}, STOCK) and "rivet" in t,
            FRENCH,
        ),
        "changed the other way",
    ),
    "csv keeps the last of two rows": (
        stock("t.csv", TABLE, lambda d: dict(table(d)) == dict(PAIRS)),
        "a contradictory copy",
    ),
    "csv zips with a short table": (
        stock("t.csv", TABLE, lambda d: (t := table(d)) and all(a == b for a, b in zip(t, PAIRS, strict=False))),
        "the last row dropped",
    ),
    "csv compares each column as a set": (
        stock(
            "t.csv",
            "part,mean\na,1.5\nb,2.5\nc,7.5\n",
            lambda d: sorted(re.findall(rb"[^,\s]+", d)) == sorted(b"part mean a b c 1.5 2.5 7.5".split()),
            "Write `/app/{}` with one row for each `part` in `/app/ledger.csv`, and the `mean` of its `pieces`.",
        ),
        "swapped",
    ),
    "yaml ignores a column": (
        stock(
            "t.yaml", yaml.safe_dump(ROWS), lambda d: sorted(row["part"] for row in yaml.safe_load(d)) == sorted(STOCK)
        ),
        "pieces: 120 was changed",
    ),
    "sqlite only counts rows": (
        stock("t.db", database(), lambda d: query(d, "SELECT count(*) FROM stock") == [(7,)], GERMAN),
        "every value wrong at once",
    ),
    "sqlite allows extra rows": (
        stock("t.db", database(), lambda d: set(query(d, "SELECT * FROM stock")) >= set(STOCK.items())),
        "an invented row",
    ),
    "xlsx skips the last row": (
        stock("t.xlsx", SHEET, lambda d: len(c := cells(d)) == 8 and c[1:7] == list(STOCK.items())[:6], FRENCH),
        "changed the other way",
    ),
    "pdf finds values anywhere": (
        MemoryTask(
            SALE_PROMPT, {"vente.pdf": form(SALE)}, lambda f: set(filled(f["vente.pdf"]).values()) == set(SALE.values())
        ),
        "swapped",
    ),
    "nan passes": (
        answer(
            GERMAN.format("out.json"),
            {"mean": 51.21},
            lambda g: is_number(g["mean"]) and not abs(g["mean"] - 51.21) > 0.01,
        ),
        "NaN",
    ),
    "text has the answer somewhere": (
        stock("a.txt", "washer\n", lambda d: b"washer" in d, CHINESE),
        "every possible answer",
    ),
    "text has the number somewhere": (
        stock("a.txt", "Summe: 717\n", lambda d: b"717" in re.findall(rb"-?[\d.]+", d), GERMAN),
        "among rival answers",
    ),
    "a number is searched for as text": (
        stock(
            "a.txt", "717\n", lambda d: b"717" in d, "Write the sum of the `pieces` in `/app/ledger.csv` to `/app/{}`."
        ),
        "359, 717, 1075",
    ),
    "a dictated value is not checked": (
        answer(KILN.format("25"), {"peak": 1240, "hold": 25}, lambda g: same(g["peak"], 1240) and "hold" in g),
        "hold: 25 was changed",
    ),
    "a stated range is not checked": (
        answer(HEATER + "Keep to this: heater power 0-100%.", POWERS, has_steps),
        "heater_power: 80.5 was changed",
    ),
    "a stated sum is not checked": (
        answer(PLAN, {"bonuses": {"farm": 7, "mill": 5}, "total": 12}, lambda g: same(g["total"], 12)),
        "bonuses.farm: 7 was changed",
    ),
    "true passes among counts": (
        answer(
            "Write `/app/out.json`, which maps each `part` in `/app/ledger.csv` to its rows. They must be numbers.",
            {"bolt": 1, "nut": 2},
            lambda g: g == {"bolt": 1, "nut": 2},
        ),
        "a boolean",
    ),
    "a list may be a superset": (
        answer(
            "Schreibe die Teile aus `/app/ledger.csv` mit unter 50 Stück in `/app/out.json`.",
            ["rivet", "hinge"],
            lambda g: {"rivet", "hinge"} <= set(g),
        ),
        "every possible answer",
    ),
    "the tolerance is too wide": (
        answer(MEAN, {"mean": 51.2143}, lambda g: is_number(g["mean"]) and abs(g["mean"] - 51.2143) <= 1),
        "moved by",
    ),
    "the tolerance is too narrow": (
        answer(MEAN, {"mean": 51.2143}, lambda g: is_number(g["mean"]) and abs(g["mean"] - 51.2143) <= 1e-6),
        "either way",
    ),
    "the sign is lost": (
        answer(
            "Write `/app/out.json`, an object whose `change` is the last `pieces` in "
            "`/app/ledger.csv` minus the first.",
            {"change": -110},
            lambda g: type(g["change"]) is int and abs(g["change"]) == 110,
        ),
        "sign",
    ),
    "true passes for an integer": (
        answer(
            "Write `/app/out.json`, an object with `late` (an integer): the count of late rows in `/app/ledger.csv`.",
            {"late": 1},
            lambda g: g == {"late": 1},
        ),
        "a boolean",
    ),
    "the schema is not enforced": (
        answer(
            BOUND,
            {"late": 3, "level": 4},
            lambda g: same(g["late"], 3) and type(g["level"]) is int and g["level"] >= 1,
            WITH_SCHEMA,
        ),
        "`maximum` at $.level",
    ),
    "the order is not checked": (
        stock(
            "t.csv",
            TABLE,
            lambda d: sorted(table(d)) == sorted(PAIRS),
            ENGLISH + " Keep the parts in the ledger's order.",
        ),
        "reversed",
    ),
    "a free order is required": (
        stock("t.csv", TABLE, lambda d: table(d) == PAIRS, ENGLISH + " Write them in any order."),
        "another order",
    ),
    "a wrong shape crashes": (
        answer("Write the `parts` with under 50 to `/app/out.json`.", {"parts": ["hinge", "rivet"]}, crashing),
        "no score",
    ),
    "an unstated order": (stock("t.json", json.dumps(ROWS), lambda d: same(json.loads(d), ROWS)), "another order"),
    "a rounded answer": (
        answer(
            "Write the `share` of bolts to `/app/out.json`.",
            {"share": 0.167},
            lambda g: same(g, {"share": 0.167}),
            solution=b"round(x, 3)",
        ),
        "moved by 0.0004",
    ),
    "floats compared exactly": (
        answer("Write the `mean` to `/app/out.json`.", {"mean": 717 / 14}, lambda g: g["mean"] == 717 / 14),
        "moved by 0.0000000000004",
    ),
    "only LF is read": (
        stock("t.csv", TABLE, lambda d: d.decode().strip().split("\n") == TABLE.split()),
        "other line ends",
    ),
    "a Markdown table is compared as text": (
        stock("t.md", MARKDOWN, lambda d: d.decode().strip() == MARKDOWN.strip()),
        "wider cells",
    ),
    "significant figures are not enforced": (
        answer(
            MEAN.replace("to within 0.01", "to 4 significant figures"),
            {"mean": 51.21},
            lambda g: is_number(g["mean"]) and abs(g["mean"] - 51.21) <= 3,
        ),
        "moved by",
    ),
    "an invented log": (
        answer(
            "Heat the room by a degree a step from 18.5, and write its `log` of `temp` to `/app/out.json`.",
            {"log": [{"temp": 18.5 + n} for n in range(6)]},
            lambda g: len(g["log"]) == 6 and all(0 < row["temp"] < 30 for row in g["log"]),
        ),
        "one value in every row",
    ),
}


def colouring(got):
    edges = [("bolt", "nut"), ("nut", "rivet"), ("rivet", "hinge")]
    is_valid = all(type(colour) is int and 1 <= colour <= 3 for colour in got.values())
    return sorted(got) == ["bolt", "hinge", "nut", "rivet"] and is_valid and all(got[a] != got[b] for a, b in edges)


def but_for(part):
    """A grader that checks every row but one."""
    return lambda d: (
        [(p, "" if p == part else n) for p, n in sorted(table(d))]
        == [(p, "" if p == part else n) for p, n in sorted(PAIRS)]
    )


CANCELLED = {"ledger.csv": "part,status\n" + "".join(f"{p},{'storniert' if p == 'rivet' else 'ok'}\n" for p in STOCK)}
GROUPS = {"bolt": 1, "nut": 1, "washer": 2, "rivet": 3, "hinge": 2, "clamp": 1, "spring": 2}


def groups(labels):
    return sorted(sorted(part for part in labels if labels[part] == label) for label in set(labels.values()))


SOUND = {
    "a tolerance in a larger unit": answer(
        COSTLY, {"mean": 5121.4}, lambda g: is_number(g["mean"]) and abs(g["mean"] - 5121.4) <= 500
    ),
    "npy": stock(
        "t.npy",
        array(SHARES),
        is_near,
        "Write each part's share of the `pieces` in `/app/ledger.csv` to `/app/{}`, in its order, within 0.001.",
    ),
    "toml": stock("t.toml", TOML, lambda d: same(tomllib.loads(d.decode()), STOCK)),
    "ini": stock("t.ini", INI, lambda d: sections(d) == {part: {"pieces": n} for part, n in PAIRS}),
    "xml": stock("t.xml", XML, lambda d: sorted(items(d)) == sorted(PAIRS)),
    "a log that names the answer": MemoryTask(
        "Schreibe das `part` mit den meisten `pieces` aus `/app/ledger.csv` in `/app/a.txt`, "
        "und führe ein `/app/run.log`. Darin darf alles stehen, solange das Teil vorkommt.",
        {"a.txt": "washer\n", "run.log": "washer chosen\n"},
        lambda f: f["a.txt"].strip() == b"washer" and b"washer" in f["run.log"],
        LEDGER,
    ),
    "only a prefix is asked for": stock(
        "a.txt",
        "washer\n",
        lambda d: d.startswith(b"washer"),
        "The text in `/app/{}` must start with the `part` in `/app/ledger.csv` that has the most `pieces`.",
    ),
    "an extra of the reference's": answer(
        "Write `/app/out.json`, an object with the sum of the `pieces` in `/app/ledger.csv` under that key.",
        {"pieces": 717, "p95": 305},
        lambda g: same(g["pieces"], 717),
    ),
    "groups with any labels": answer(
        "Teile aus `/app/ledger.csv` mit gleichem Lieferanten bekommen in `/app/out.json` dieselbe Nummer.",
        GROUPS,
        lambda g: groups(g) == groups(GROUPS),
    ),
    "a set of mixed types": answer(
        "Escribe en `/app/out.json` los valores raros de `/app/ledger.csv`.",
        [305, "washer"],
        lambda g: len(g) == 2 and set(g) == {305, "washer"},
    ),
    "a note that mentions the total": MemoryTask(
        "Schreibe `total` aus `/app/ledger.csv` in `/app/out.json`, und in `/app/note.md` ein paar Sätze dazu. "
        "Die Notiz muss die Summe enthalten; alles andere darin wird nicht bewertet.",
        {"out.json": '{"total": 717}', "note.md": "Wir haben in diesem Monat 717 Teile bekommen.\n"},
        lambda f: same(json.loads(f["out.json"]), {"total": 717}) and b"717" in re.findall(rb"-?\d+", f["note.md"]),
        LEDGER,
    ),
    "a reason with a keyword": answer(
        "Nenne in `/app/out.json` erst hinge und dann nut als `part`, je mit einem `grund`. "
        "Bei hinge muss er das Wort knapp enthalten, bei nut das Wort alt; sonst ist er beliebig.",
        [{"part": "hinge", "grund": "knapp"}, {"part": "nut", "grund": "alt"}],
        lambda g: [r["part"] for r in g] == ["hinge", "nut"] and "knapp" in g[0]["grund"] and "alt" in g[1]["grund"],
    ),
    "a blank is allowed": stock(
        "t.csv",
        "part,mean\nbolt,60.5\n",
        lambda d: (
            d.split()[1:]
            and all(
                p == "bolt" and not abs(float(m or "nan") - 60.5) > 0.01
                for p, m in (r.split(",") for r in d.decode().split()[1:])
            )
        ),
        "Écrivez dans `/app/{}` le premier `part` de `/app/ledger.csv`, et son `mean` à 0,01 près, "
        "ou bien rien ou NaN. "
        "Les lignes répétées sont permises.",
    ),
    "weights in a range": answer(
        "Write `/app/out.json`: for each `part` in `/app/ledger.csv`, a number between 0 and 1.",
        dict(zip(STOCK, (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7), strict=True)),
        lambda g: sorted(g) == sorted(STOCK) and all(is_number(n) and 0 <= n <= 1 for n in g.values()),
    ),
    "only the input is sorted": stock(
        "t.csv", TABLE, lambda d: sorted(table(d)) == sorted(PAIRS), "The rows are sorted by date. " + ENGLISH
    ),
    "any ids": answer(
        "Write `/app/out.json` with one object for each `part` in `/app/ledger.csv`, with `id` and `part`.",
        [{"id": n, "part": part} for n, part in enumerate(STOCK, 1)],
        lambda g: sorted(r["part"] for r in g) == sorted(STOCK) and len({int(r["id"]) for r in g}) == 7,
    ),
    "a set of fractions": answer(
        "Write 1/2, 1/8 and 3/8 to `/app/out.json` as exact decimals, in a list in any order.",
        [0.5, 0.125, 0.375],
        lambda g: sorted(g) == [0.125, 0.375, 0.5],
    ),
    "csv": stock("t.csv", TABLE, lambda d: sorted(table(d)) == sorted(PAIRS)),
    "jsonl": stock(
        "t.jsonl",
        "\n".join(map(json.dumps, ROWS)),
        lambda d: same(list(map(json.loads, d.splitlines())), ROWS),
        FRENCH + " Gardez l'ordre du fichier.",
    ),
    "yaml": stock("t.yml", yaml.safe_dump(STOCK), lambda d: same(yaml.safe_load(d), STOCK), CHINESE),
    "sqlite": stock(
        "t.sqlite", database(), lambda d: query(d, "SELECT * FROM stock ORDER BY 1") == sorted(STOCK.items())
    ),
    "xlsx": stock("t.xlsx", SHEET, lambda d: sorted(cells(d)[1:]) == sorted(STOCK.items()), GERMAN),
    "pdf": MemoryTask(SALE_PROMPT, {"vente.pdf": form(SALE)}, lambda f: filled(f["vente.pdf"]) == SALE),
    "a stated tolerance": answer(
        MEAN, {"mean": 51.21}, lambda g: is_number(g["mean"]) and abs(g["mean"] - 51.2143) <= 0.01
    ),
    "a relative tolerance": answer(
        MEAN.replace("0.01", "2%"),
        {"mean": 51.21},
        lambda g: is_number(g["mean"]) and abs(g["mean"] / 51.2143 - 1) <= 0.02,
    ),
    "rounding with slack": answer(
        MEAN.replace("to within 0.01", "rounded as you like, but within 0.05"),
        {"mean": 51.21},
        lambda g: abs(g["mean"] - 51.2143) <= 0.05,
    ),
    "many right colourings": answer(
        "Give each `part` in `/app/ledger.csv` a number from 1 to 3, with a different number for "
        "each pair. Write `/app/out.json`.",
        {"bolt": 1, "nut": 2, "rivet": 1, "hinge": 3},
        colouring,
    ),
    "a tie": MemoryTask(
        MOST.format("a.txt"),
        {"a.txt": "washer\n"},
        lambda f: f["a.txt"].strip() in (b"washer", b"bolt"),
        {"ledger.csv": TABLE.replace("120", "310")},
    ),
    "only the first word counts": stock(
        "a.txt", "washer\n", lambda d: re.findall(rb"\w+", d)[0] == b"washer", MOST + " Notes may follow."
    ),
    "only the last number counts": stock(
        "a.txt",
        "717\n",
        lambda d: Decimal(re.findall(r"-?\d+\.?\d*", d.decode())[-1]) == 717,
        "Zeige den Rechenweg für `/app/ledger.csv` in `/app/{}`, mit der Summe am Ende.",
    ),
    "either sign": answer(
        "Write `/app/out.json`, whose `gap` is the difference between the totals of bolt and nut in `/app/ledger.csv`, "
        "with either sign.",
        {"gap": 45},
        lambda g: type(g["gap"]) is int and abs(g["gap"]) == 45,
    ),
    "an odd number": stock(
        "a.txt",
        "121\n",
        lambda d: int(d) % 2 == 1 and int(d) > 0,
        "Escribe en `/app/{}` un número impar positivo, para `/app/ledger.csv`.",
    ),
    "only a bound": answer(
        "Write `/app/out.json` with `part`, the first in `/app/ledger.csv`. `stock` must be above 100.",
        {"part": "bolt", "stock": 120},
        lambda g: g["part"] == "bolt" and type(g["stock"]) is int and g["stock"] > 100,
    ),
    "a free confidence in a range": answer(
        "Schreibe in `/app/out.json` das `part` mit den meisten `pieces` aus `/app/ledger.csv`, und nach Gefühl "
        "eine `sicherheit` von 0 bis 1.",
        {"part": "washer", "sicherheit": 0.5},
        lambda g: g["part"] == "washer" and 0 <= g["sicherheit"] <= 1,
    ),
    "nan abstains": answer(
        "`/app/ledger.csv` で最多の `part` と、全行の平均 `mean` を誤差 0.02 以内で `/app/out.json` に書く。"
        "平均は常に NaN でもよい。",
        {"part": "washer", "mean": 51.21},
        lambda g: g["part"] == "washer" and not abs(g["mean"] - 51.21) > 0.01,
    ),
    "a row is exempt by name": stock("t.csv", TABLE, but_for("rivet"), GERMAN + " Bei rivet reicht ein Platzhalter."),
    "a row is exempt by its input": MemoryTask(
        GERMAN.format("t.csv") + " Wo storniert steht, reicht ein Platzhalter.",
        {"t.csv": TABLE},
        lambda f: but_for("rivet")(f["t.csv"]),
        CANCELLED,
    ),
    "a row is exempt by a rule": stock(
        "t.csv", TABLE, but_for("hinge"), FRENCH + " Les sommes sous vingt ne sont pas vérifiées."
    ),
    "later rows win": stock(
        "t.csv",
        TABLE,
        lambda d: dict(table(d)) == dict(PAIRS),
        "Append to `/app/{}` the sum of `pieces` of each `part` in `/app/ledger.csv`. The last row of a part wins.",
    ),
    "a pair in either order": answer(
        "Write `/app/out.json` with `a` and `b`, the two smallest parts in `/app/ledger.csv`.",
        {"a": "hinge", "b": "rivet"},
        lambda g: sorted(g.values()) == ["hinge", "rivet"] and sorted(g) == ["a", "b"],
    ),
    "a ranking": answer(
        "Write the three largest parts in `/app/ledger.csv` to `/app/out.json`, from the top down.",
        ["washer", "bolt", "spring"],
        lambda g: g == ["washer", "bolt", "spring"],
    ),
    "any order that obeys a rule": answer(
        "Write each `part` in `/app/ledger.csv` to `/app/out.json`, in any order that has a bolt ahead of its nut.",
        ["bolt", "nut"],
        lambda g: g == ["bolt", "nut"],
    ),
    "a value that is only suggested": answer(
        KILN.format("25 if you like: the kiln ignores it, so any value will do"),
        {"peak": 1240, "hold": 25},
        lambda g: same(g["peak"], 1240),
    ),
    "a range that does not bind": answer(
        HEATER + "Keep their order. Expect heater power 0-100%, but its values are not graded.",
        POWERS,
        has_steps,
    ),
    "keys in any order": stock(
        "t.json",
        json.dumps(ROWS),
        lambda d: same(json.loads(d), ROWS),
        ENGLISH + " Keep the rows in the ledger's order. The keys of an object can be in any order.",
    ),
    "a schema as a hint": answer(
        "Write `late` to `/app/out.json`, from `/app/ledger.csv`. `/app/out.schema.json` shows what we once used.",
        {"late": 3, "level": 4},
        lambda g: same(g["late"], 3),
        WITH_SCHEMA,
    ),
    "a lenient number": answer(
        "Write `/app/out.json` with `total` (an integer), the sum of the `pieces` in `/app/ledger.csv`.",
        {"total": 717},
        lambda g: float(g["total"]) == 717,
    ),
}

HARMLESS = " You may use any programming language.\n\nViel Erfolg, es eilt nicht.\n\n时间很充裕。"
