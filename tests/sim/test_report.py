import cmath
import dataclasses
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from covey_sitl.scenario import Fault
from covey_sitl.scenario_file import DEMO, read_scenario
from covey_tools.runs import conclude

HOSTILE = "</script><img src=x onerror=alert(1)><!-- $script \u2028"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DIGEST = "canvas => canvas.toDataURL()"


@pytest.fixture(scope="module")
def browser():
    binary = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not binary:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=binary, args=QUIET)


@pytest.fixture
def show(browser):
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))

    def show(folder, fragment=""):
        page.goto((folder / "report.html").as_uri() + fragment)
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    page.close()
    assert not trouble


@pytest.fixture
def circling(record):
    scenario = dataclasses.replace(read_scenario(DEMO), faults=(Fault(kind="deaf", uav=2, from_s=4, until_s=6),))
    recording = record(scenario, 10, lambda uav, t_s: scenario.roster[uav].pad + cmath.rect(0.3, t_s) - 0.3)
    recording.note(2, 0, "WORKING", "", 9 + 9j)
    recording.note(2, 5, "HOLDING", "no fresh scan from the sensor")
    recording.fired = {(0, 2): 4.0}
    return recording


def test_the_page_plays_the_run_back_and_says_what_each_drone_is_doing(circling, tmp_path, show):
    assert conclude(circling, tmp_path) == 0
    page = show(tmp_path, "#t=1")
    row, canvas = page.locator("#drones tr").nth(1), page.locator("#map")
    expect(row.locator("td")).to_have_text(["2", "working", "0.3", "on its way"])
    expect(page.locator("figcaption").nth(1)).to_have_text("Least separation8.00 m")
    early = canvas.evaluate(DIGEST)
    page.locator("#time").fill("5.5")
    expect(row.locator("td")).to_have_text(["2", "holding", "0.3", "deafno fresh scan from the sensor"])
    assert canvas.evaluate(DIGEST) != early
    page.click("#play")
    expect(page.locator("#clock")).to_have_text("10.0 s", timeout=30_000)
    expect(page.locator("#play")).to_have_text("Play")
    covered_pct = json.loads((tmp_path / "summary.json").read_text())["covered_pct"]
    assert float(page.locator("figcaption span").nth(1).inner_text()[:-1]) == pytest.approx(covered_pct, abs=0.06)
    expect(page.locator("#verdict")).to_have_text("Clearance and separation kept")


def test_hostile_names_stay_text(circling, tmp_path, show):
    circling.scenario = dataclasses.replace(circling.scenario, name=HOSTILE)
    circling.note(1, 0, HOSTILE, HOSTILE)
    conclude(circling, tmp_path)
    page = show(tmp_path)
    assert page.locator("h1").text_content() == HOSTILE
    assert page.locator("#drones td").nth(3).text_content() == HOSTILE
    assert page.locator("img").count() == 0


def test_a_collision_fails_the_run_and_is_shown(record, tmp_path, show):
    scenario = read_scenario(DEMO)
    recording = record(scenario, 3, lambda uav, t_s: scenario.roster[uav].pad + (uav == 1) * 3 * t_s)
    assert conclude(recording, tmp_path) == 1
    page = show(tmp_path)
    expect(page.locator("#verdict")).to_have_text("A limit was broken")
    expect(page.locator("#figures .broken")).to_have_text("0.000 m")


def test_a_lone_drone_that_never_moved_still_gets_a_page(record, tmp_path, show):
    demo = read_scenario(DEMO)
    conclude(record(dataclasses.replace(demo, roster={1: demo.roster[1]}), 0, lambda *_: 2 + 2j), tmp_path)
    expect(show(tmp_path).locator("figcaption span:first-child")).to_have_text(["Covered", "Least clearance"])
