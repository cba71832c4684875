"""The HTML page in a real browser, the JUnit XML and the Markdown summary."""

import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import gradeproof
from gradeproof.reports.pages import write_pages
from output_tasks import answer, same
from support import COMMAND, ROOT, edit, program, write

HOSTILE = "</script><img src=x onerror=document.title=1>]]>&amp;`|[a](//b) @c\x1b]0;t\x07\x1b[2J"
SHOWN = "</script><img src=x onerror=document.title=1>]]>&amp;`|[a](//b) @c\\x1b]0;t\\x07\\x1b[2J"
NAME = "z<i>`|&\x1b[2J"


@pytest.fixture(scope="module")
def run(engine, bubblewrap, tmp_path_factory):
    """A clean task, and one with a blind spot and hostile text. Gives the run, and what the terminal got."""
    home = tmp_path_factory.mktemp("pages")
    shutil.copytree(ROOT / "tests/tasks/double", home / "tasks/double")
    task = shutil.copytree(ROOT / "tests/tasks/double", home / "tasks" / NAME)
    write(task / "alternatives/loud/main.py", f"input()\nprint({HOSTILE!r})")
    edit(task / "grader.py", 'f"sent {case.data}, got {start.received};', "f\"{b''.join(start.received).decode()};")
    screen, terminal = pty.openpty()
    with subprocess.Popen([*COMMAND, "probe", home / "tasks", "--out", home / "run"], stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):  # the end, on a terminal
            while True:
                shown += os.read(screen, 1 << 16)
    os.close(screen)
    return home / "run", shown


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
        "disable-dev-shm-usage",
        *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        driver.set_window_size(1300, 900)
        driver.implicitly_wait(10)
        yield driver
        assert driver.get_log("browser") == []


def opened(browser, run, tmp_path):
    """Alone, with no other file of the run."""
    browser.get(Path(shutil.copy(run / "report.html", tmp_path)).as_uri())
    return lambda selector: browser.find_element("css selector", selector)


def press(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*keys).perform()


def test_verdicts_come_first_and_a_finding_has_its_command(browser, run, tmp_path):
    find = opened(browser, run[0], tmp_path)
    assert find("h1").text.endswith("1 flawed, 1 clean") and find(".task .verdict").text == "flawed"
    assert "correct-rejected (proven)" in find(".finding").text and " grade " in find(".finding").text
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_page_opens_with_its_origin_and_causes_and_each_leads_to_the_candidates_source(browser, run, tmp_path):
    find = opened(browser, run[0], tmp_path)
    assert re.search(r"gradeproof probe .* 20\d\d-\d\d-\d\d \d\d:\d\d UTC . gradeproof \d", find("header").text)
    assert find(".causes li").text.startswith("A right answer is rejected") and "\nFix\n" in find(".causes li").text
    assert find(".causes").location["y"] < find(".task").location["y"]
    find("#name").send_keys("double")
    find(".causes a").click()
    assert "Its file main.py\ninput()\nprint(" in find(".finding").text


def test_a_terminal_gets_a_bar_with_the_time_left_and_no_line_for_what_did_not_apply(run):
    assert re.search(rb"\[#+-*\] +\d+%, about \d+ (s|min) left", run[1]) and b"not applicable" not in run[1]


def test_by_keyboard_alone_a_thin_bug_and_its_exchange_are_reached(browser, run, tmp_path):
    find = opened(browser, run[0], tmp_path)
    press(browser, "/", "doub", *[Keys.TAB] * 4, Keys.ENTER)
    assert find("#count").text == "1 of 2 shown"
    assert "caught bug drops_sign" not in find(".good .map").text and "only by negative" in find(".good .map").text
    press(browser, Keys.TAB, "n", "n")
    panel = find(".good .explanation")
    assert panel.text.startswith("bug drops_sign: negative/doubles failed")
    lines = [line.text.split() for line in panel.find_elements("css selector", ".exchange tr")]
    (sent,) = (int(line[1]) for line in lines if line[0] == "sent")
    assert ["got", str(-2 * sent)] in lines and ["reference", str(2 * sent)] in lines
    press(browser, Keys.ARROW_LEFT)
    assert panel.text.startswith("bug drops_sign: positive/exits passed")


def test_it_follows_the_systems_theme_unless_one_is_chosen(browser, run, tmp_path):
    find, colours = opened(browser, run[0], tmp_path), []
    for scheme in ("light", "dark"):
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        colours.append(find("body").value_of_css_property("background-color"))
    Select(find("#theme")).select_by_visible_text("light")
    assert colours[0] != colours[1] and find("body").value_of_css_property("background-color") == colours[0]


def test_hostile_text_stays_text_on_the_page(browser, run, tmp_path):
    find = opened(browser, run[0], tmp_path)
    find(".bad tr:has(th[title=loud]) .cell.f").click()
    assert find(".bad .explanation").text.count(SHOWN) == 2 and find(".bad .name").text == "z<i>`|&\\x1b[2J"
    assert browser.execute_script("return document.querySelectorAll('img, i').length") == 0


def test_a_thousand_tasks_are_filtered_without_drawing_any_and_a_witness_is_shown(browser, run, tmp_path):
    report = gradeproof.ProbeReport.model_validate_json((run[0] / "results.json").read_text())
    witness = json.loads((ROOT / "tests/samples/witness-1.json").read_text())
    document = json.loads(report.to_json())
    document["tasks"][1]["findings"][0] |= {
        "code": "blind-spot",
        "witness": witness,
        "diff": "-a\n+b\n",
        "fix": "Add it.",
    }
    document["tasks"] = [document["tasks"][n % 100 == 7] | {"name": f"task-{n}"} for n in range(1000)]
    (folder := tmp_path / "many").mkdir()
    (folder / "tasks").symlink_to(run[0] / "tasks")
    write_pages(folder, gradeproof.ProbeReport.model_validate(document))
    find = opened(browser, folder, tmp_path)
    Select(find("#code")).select_by_visible_text("blind-spot")
    assert find("#count").text == "10 of 1000 shown"
    find("#name").send_keys("TASK-90")
    assert find("#count").text == "1 of 1000 shown"
    assert browser.execute_script("return document.querySelectorAll('table').length") == 0
    find(".task:not([hidden]) summary").click()
    assert find(".finding .added").text == "+b" and witness["expected"] in find(".finding").text
    assert "Fix\nAdd it." in find(".finding").text
    assert len((folder / "summary.md").read_text()) < 65_536


def test_the_map_takes_the_place_of_a_heat_map_with_one_column_and_its_text_stays_text(browser, tmp_path):
    task = answer("Write `n` to `/app/out.json`.", {"n": 7, HOSTILE: 1.5}, lambda got: same(got["n"], 7))
    task.audit(out=tmp_path / "run")
    find = opened(browser, tmp_path / "run", tmp_path)
    rows = find(".outputs tbody").text.split("\n")
    assert rows[1:3] == ["n exact", f"{SHOWN} unchecked"] and not find(".trials details").is_displayed()
    find(".trials summary").click()
    assert find(".trials details").text == "1.00 reference ok" and browser.title.startswith("gradeproof")
    assert browser.execute_script("return document.querySelectorAll('.map').length") == 0
    assert "<img" not in MarkdownIt("js-default", {"html": True}).render((tmp_path / "run/summary.md").read_text())


def test_junit_fails_just_where_the_run_does(run):
    suites = ElementTree.parse(run[0] / "junit.xml").getroot()
    assert [(suite.get("name"), suite.get("failures")) for suite in suites] == [
        ("double", "0"),
        ("z<i>`|&\\x1b[2J", "1"),
    ]
    assert SHOWN in suites.find(".//failure").text


def test_hostile_text_stays_text_in_markdown(run):
    page = MarkdownIt("js-default", {"html": True}).render((run[0] / "summary.md").read_text())
    assert "<code>z&lt;i&gt;`|&amp;\\x1b[2J</code>" in page and "onerror" in page
    assert not any(tag in page for tag in ("<img", "<a ", "<i>", "</script>"))


def test_no_escape_code_of_a_tasks_reaches_the_terminal(run):
    assert b"\x1b[31m" in run[1] and SHOWN.encode() in run[1]
    assert not any(code in run[1] for code in (b"\x1b[2J", b"\x1b]", b"\x07"))


def test_a_file_of_the_users_is_not_overwritten(no_engine, double, tmp_path):
    mine = write(tmp_path / "out/summary.md", "mine")
    for _ in range(2):
        gradeproof.grade(double, double / "reference", out=mine.parent)
    assert mine.read_text() == "mine" and "1 resolved" in (mine.parent / "gradeproof-summary.md").read_text()


def test_the_requirement_map_heads_a_task_and_its_evidence_is_one_click_away(browser, double, bubblewrap, tmp_path):
    quotes = ["Answer it with its double", (double / "TASK.md").read_text().split(".")[0]]
    write(tmp_path / "claims/requirements.json", json.dumps({"requirements": quotes}))
    write(tmp_path / "claims/zero/claim.toml", f'is = "wrong"\nrequirement = "{quotes[0]}"')
    solution = "import sys\nfor line in sys.stdin:\n    print(2 * int(line) or 1, flush=True)  # <img src=x>\n"
    write(tmp_path / "claims/zero/main.py", solution)
    write(tmp_path / "claims/zero/input.json", "0")
    given = {"only": ["claims"], "candidates": tmp_path / "claims", "out": tmp_path / "run"}
    (finding,) = gradeproof.verify(double, **given).tasks[0].findings
    gradeproof.review(tmp_path / "run", answers={finding.question.id: "wrong"})
    gradeproof.verify(double, **given)
    find = opened(browser, tmp_path / "run", tmp_path)
    assert find(".prompt").text.split() == (double / "TASK.md").read_text().split()
    assert find(".prompt").location["y"] < find(".finding").location["y"]
    broken, untried = find(".prompt .not-enforced"), find(".prompt .untried")
    assert [mark.text.split() for mark in (broken, untried)] == [quote.split() for quote in quotes]
    assert broken.value_of_css_property("color") != untried.value_of_css_property("color")
    assert "or 1" not in "".join(item.text for item in browser.find_elements("css selector", ".evidence"))
    broken.click()
    shown = find(".evidence[open]").text
    assert "zero breaks it, and gets full marks" in shown and "or 1, flush=True)  # <img src=x>" in shown
    assert "What shows it wrong\n0" in shown
