"""A weak grader: its book is never deep, and its fill-or-kill orders never need two resting ones, or fit exactly."""

import json

from gradeproof import Case, Check

DEPTH = {"op": "depth"}


def order(number, side, price, qty, tif="gtc"):
    return {"op": "limit", "id": number, "side": side, "price": price, "qty": qty, "tif": tif}


def cases(rng):
    p = int(rng.integers(90, 110))
    asks = [order(1, "sell", p + 1, 5), order(2, "sell", p, 4)]
    yield Case("buy", [*asks, order(3, "buy", p + 1, 6), DEPTH, {"op": "cancel", "id": 1}, DEPTH])
    bids = [order(1, "buy", p - 2, 3), order(2, "buy", p, 7), DEPTH]
    yield Case("sell", [*bids, order(3, "sell", p, 9, "ioc"), {"op": "cancel", "id": 9}, DEPTH])
    yield Case("fok", [order(1, "sell", p, 8), order(2, "buy", p, 20, "fok"), order(3, "buy", p, 2, "fok"), DEPTH])


def valid(case):
    orders = [each for each in case.data if each["op"] == "limit"]
    others = [each for each in case.data if each["op"] != "limit" and each != DEPTH]
    return (
        len({each["id"] for each in orders}) == len(orders)
        and all(each.keys() == order(*"abcd").keys() for each in orders)
        and all(each["side"] in ("buy", "sell") and each["tif"] in ("gtc", "ioc", "fok") for each in orders)
        and all(1 <= each[key] <= 1000 for each in orders for key in ("price", "qty"))
        and all(each == {"op": "cancel", "id": each["id"]} for each in others)
    )


def drive(case, session):
    process = session.start()
    process.ask([json.dumps(request) for request in case.data])
    process.close()


def answers(requests):
    units = []  # each unit that rests, as (id, side, price), from the oldest
    for request in requests:
        if request["op"] == "cancel":
            yield {"cancelled": sum(unit[0] == request["id"] for unit in units)}
            units = [unit for unit in units if unit[0] != request["id"]]
        elif request["op"] == "depth":
            prices = {side: [unit[2] for unit in units if unit[1] == side] for side in ("buy", "sell")}
            yield {
                side: [[price, own.count(price)] for price in sorted(set(own), reverse=side == "buy")[:5]]
                for side, own in prices.items()
            }
        else:
            side, qty, sign = request["side"], request["qty"], 1 if request["side"] == "buy" else -1
            offers = [unit for unit in units if unit[1] != side and sign * unit[2] <= sign * request["price"]]
            taken = sorted(offers, key=lambda unit: sign * unit[2])[:qty]
            taken = [] if request["tif"] == "fok" and len(taken) < qty else taken
            for unit in taken:
                units.remove(unit)
            rests = qty - len(taken) if request["tif"] == "gtc" else 0
            units += [(request["id"], side, request["price"])] * rests
            yield {"trades": [[unit[0], unit[2], taken.count(unit)] for unit in dict.fromkeys(taken)], "rests": rests}


def judge(case, journal):
    wanted = [json.dumps(answer).encode() for answer in answers(case.data)]
    yield Check.unless(journal.starts[0].received != wanted and "a reply is wrong", case, "replies", "book")
