from gradeproof import Case, Check


def cases(rng):
    yield Case("positive", int(rng.integers(1, 1000)))
    yield Case("negative", -int(rng.integers(1, 1000)))


def drive(case, session):
    process = session.start()
    process.send(str(case.data))
    process.receive()
    process.close()


def judge(case, journal):
    (start,) = journal.starts
    right = start.received == [b"%d" % (2 * case.data)]
    detail = f"sent {case.data}, got {start.received}; it {start.ending.summary}"
    yield Check(case=case.id, name="doubles", dimension=case.id, outcome="pass" if right else "fail", detail=detail)
    clean = "pass" if start.ending.clean else "fail"
    yield Check(case=case.id, name="exits", dimension=case.id, outcome=clean, guard=True)
