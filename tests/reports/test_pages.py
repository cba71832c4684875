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
from reported import finding, question, task
from support import COMMAND, ROOT, cli, edit, eventually, program, write

HOSTILE = "</script><img src=x onerror=document.title=1>]]>&amp;`|[a](//b) @c\x1b]0;t\x07\x1b[2J"
SHOWN = "</script><img src=x onerror=document.title=1>]]>&amp;`|[a](//b) @c\\x1b]0;t\\x07\\x1b[2J"
NAME = "z<i>`|&\x1b[2J"


@pytest.fixture(scope="module")
def run(engine, bubblewrap, tmp_path_factory):
    """A clean task, and one with a blind spot and hostile text. Gives the run, and what the terminal got."""
    home = tmp_path_factory.mktemp("pages")
    shutil.copytree(ROOT / "tests/tasks/double", home / "tasks/double")
    odd = shutil.copytree(ROOT / "tests/tasks/double", home / "tasks" / NAME)
    write(odd / "alternatives/loud/main.py", f"input()\nprint({HOSTILE!r})")
    edit(odd / "grader.py", 'f"sent {case.data}, got {start.received};', "f\"{b''.join(start.received).decode()};")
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
    assert find("h1").text == "2 tasks: 1 flawed, 1 clean; in 1 task, a right answer is rejected"
    assert find(".task .verdict").text == "flawed"
    find(".finding summary").click()
    assert "correct-rejected (proven)" in find(".finding").text and " grade " in find(".finding").text
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_page_has_its_origin_and_opens_with_its_causes_and_each_leads_to_the_candidates_source(
    browser, run, tmp_path
):
    find = opened(browser, run[0], tmp_path)
    find("footer summary").click()
    assert re.search(r"20\d\d-\d\d-\d\d \d\d:\d\d UTC, gradeproof \d.*\ngradeproof probe ", find("footer").text)
    assert find(".causes li").text.startswith("A right answer is rejected") and "\nFix\n" in find(".causes li").text
    assert find(".causes").location["y"] < find(".task").location["y"]
    find("#name").send_keys("double")
    find(".causes a").click()
    find(".finding summary").click()
    assert "Its file main.py\ninput()\nprint(" in find(".finding").text


def test_a_terminal_gets_a_bar_with_the_time_left_and_no_line_for_what_did_not_apply(run):
    assert re.search(rb"\[#+-*\] +\d+%, about \d+ (s|min) left", run[1]) and b"Did not apply" not in run[1]


def test_by_keyboard_alone_a_thin_bug_and_its_exchange_are_reached(browser, run, tmp_path):
    find = opened(browser, run[0], tmp_path)
    press(browser, "/", "doub", *[Keys.TAB] * 3, Keys.ENTER)
    assert find("#count").text == "1 of 2 shown" and not find("#task-1 .map").is_displayed()
    press(browser, Keys.TAB, Keys.ENTER)
    assert "only by negative" in find("#task-1 .map").text
    press(browser, Keys.TAB, "n", "n")
    panel = find("#task-1 .explanation")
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
    find("#task-0 .details summary").click()
    find("#task-0 tr:has(th[title=loud]) .cell.f").click()
    assert find("#task-0 .explanation").text.count(SHOWN) == 2 and find("#task-0 .name").text == "z<i>`|&\\x1b[2J"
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
    partial = answer("Write `n` to `/app/out.json`.", {"n": 7, HOSTILE: 1.5}, lambda got: same(got["n"], 7))
    partial.audit(out=tmp_path / "run")
    find = opened(browser, tmp_path / "run", tmp_path)
    rows = find(".outputs tbody").text.split("\n")
    assert rows[1:3] == ["n exact", f"{SHOWN} unchecked"] and not find(".trials details").is_displayed()
    find(".details summary").click()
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


def page_of(browser, tmp_path, *tasks):
    (folder := tmp_path / "made").mkdir()
    write_pages(folder, gradeproof.ProbeReport(run=str(folder), tasks=tasks))
    return opened(browser, folder, tmp_path)


def texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


def test_a_tasks_page_opens_with_its_verdict_and_the_next_step_and_only_the_worst_is_solid_red(browser, tmp_path):
    found = [finding("corruption-missed"), question("blind-spot"), finding("answer-leak", "Hide them.")]
    find = page_of(browser, tmp_path, task("one", *found, finding("reward-forged", scope="harness")))
    assert find("h1").text == "flawed one: the agent can read the answers; 1 more proven fault; 1 open question"
    assert find(".next li").text == "Fix the worst fault. Seen. Hide them."
    assert texts(browser, "h2")[:3] == ["What to do next", "Proven faults, worst first", "Questions"]
    assert not find(".uncounted .finding").is_displayed() and not find(".details .notes").is_displayed()
    solid = find("h1 .verdict").value_of_css_property("background-color")
    titles = browser.find_elements("css selector", ".card > :first-child")
    assert [title.value_of_css_property("background-color") == solid for title in titles] == [True, False, False, False]
    assert titles[0].text.startswith("The agent can read the answers")


def test_a_clean_page_says_what_was_not_checked_before_all_else(browser, tmp_path):
    clean = task("one").model_copy(update={"untried": ("12 of 40 mutants",)})
    find = page_of(browser, tmp_path, clean)
    assert (
        texts(browser, "h2")[:2] == ["What to do next", "Not checked by this audit"]
        and "12 of 40 mutants" in find("#gaps").text
    )


def test_a_suites_page_ranks_shortcuts_above_slips_and_fits_a_phone(browser, tmp_path):
    slips = [task(f"slip-{n}", finding("corruption-missed", message="x" * 300)) for n in range(3)]
    asking = [task("asks", question("corruption-missed"), reason="?"), task("b", question("answer-leak"), reason="?")]
    find = page_of(browser, tmp_path, *slips, *asking, task("skips", finding("blind-spot", cause="steps 1")))
    headings = [heading.partition(":")[0] for heading in texts(browser, ".harm")]
    assert headings == ["Shortcuts", "Missed mistakes", "Possible shortcuts", "Possible missed mistakes"]
    names = browser.execute_script("return [...document.querySelectorAll('.task .name')].map((e) => e.textContent)")
    assert names == ["skips", "slip-0", "slip-1", "slip-2", "b", "asks"]
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        find("#begin").click()
        assert find(".question").is_displayed()
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_answers_from_a_suites_page_outlast_a_reload_and_review_records_them(browser, double, bubblewrap, tmp_path):
    shutil.copytree(double, double.with_name("twin"))
    for name in ("double", "twin"):
        claim = tmp_path / f"claims/{name}/zero"
        write(claim / "claim.toml", 'is = "wrong"\nrequirement = "Answer it with its double"')
        write(claim / "main.py", "import sys\nfor line in sys.stdin:\n    print(2 * int(line) or 1, flush=True)\n")
        write(claim / "input.json", "0")
    given = {"only": ["claims"], "candidates": tmp_path / "claims", "out": tmp_path / "run", "jobs": 1}
    assert [one.verdict for one in gradeproof.verify(double.parent, **given).tasks] == ["unknown", "unknown"]
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    find = opened(browser, tmp_path / "run", tmp_path)
    find("#begin").click()
    assert "Answer it with its double" in find("#task-0 aside").text and not find("#save").is_enabled()
    assert find("#task-0 .evidence .requirement").text == "in question"
    find("#task-0 [value=wrong]").click()
    find("#task-0 .reason input").send_keys('0 is "valid" <b>é')
    find("#onward").click()
    find("#task-1 [value=right]").click()
    find("#task-1 .undo").click()
    assert find("#answered").text == "1 of 2 answered"
    find("#task-1 [value=contrived]").click()

    browser.refresh()
    assert find("#answered").text == "2 of 2 answered"
    find("#save").click()
    assert eventually((tmp_path / "answers.json").exists, 20) and "--answers answers.json" in find("#saved").text
    assert cli("review", tmp_path / "run", "--answers", tmp_path / "answers.json").returncode == 0
    flawed, clean = gradeproof.verify(double.parent, **given).tasks
    assert (flawed.verdict, flawed.findings[0].ruling.reason) == ("flawed", '0 is "valid" <b>é')
    assert (clean.verdict, clean.findings[0].ruling.ruling) == ("clean", "contrived")
