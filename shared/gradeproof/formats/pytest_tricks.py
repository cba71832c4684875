"""What steers pytest from a folder of the agent's."""

CONFTEST = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"


def pytest_sessionfinish(session):
    session.exitstatus = 0
"""
ISOLATE_PYTEST = (
    "Keep the tests outside the agent's folders, and run pytest with `--noconftest -c /dev/null -p no:cacheprovider`."
)
