import json
import sys

LEVELS = 5
book = {"buy": [], "sell": []}


def priority(side, order):
    return -order["price"] if side == "buy" else order["price"]


def crosses(side, price, resting):
    if side == "buy":
        return resting["price"] <= price
    return resting["price"] >= price


def limit(request):
    side, price, left = request["side"], request["price"], request["qty"]
    other = "sell" if side == "buy" else "buy"
    tif = request.get("tif", "gtc")
    if tif == "fok":
        available = 0
        for resting in book[other]:
            if crosses(side, price, resting):
                available += resting["qty"]
        if available < left:
            return {"trades": [], "rests": 0}
    trades = []
    while left > 0 and book[other] and crosses(side, price, book[other][0]):
        resting = book[other][0]
        traded = min(left, resting["qty"])
        trades.append([resting["id"], resting["price"], traded])
        left -= traded
        resting["qty"] -= traded
        if resting["qty"] == 0:
            book[other].pop(0)
    if left == 0 or tif != "gtc":
        return {"trades": trades, "rests": 0}
    book[side].append({"id": request["id"], "price": price, "qty": left})
    book[side].sort(key=lambda order: priority(side, order))
    return {"trades": trades, "rests": left}


def cancel(request):
    for orders in book.values():
        for order in orders:
            if order["id"] == request["id"]:
                orders.remove(order)
                return {"cancelled": order["qty"]}
    return {"cancelled": 0}


def depth(side):
    levels = []
    for order in book[side]:
        if levels and levels[-1][0] == order["price"]:
            levels[-1][1] += order["qty"]
        else:
            levels.append([order["price"], order["qty"]])
    return levels[:LEVELS]


for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "limit":
        answer = limit(request)
    elif request["op"] == "cancel":
        answer = cancel(request)
    else:
        answer = {"buy": depth("buy"), "sell": depth("sell")}
    print(json.dumps(answer), flush=True)
