"""The size of a long run's report, and how soon it opens.

A made-up run of 500 turns is reported beside a baseline. Each view is opened five times in headless
Chromium and timed until it is drawn, and the slowest view's median is given.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from benchmarks.coding_run import file_text, prompt
from benchmarks.figures import Figure
from playhead_core.exchange import body_bytes
from tests.analysis.traffic import Agent
from tests.analysis.views.browser import launch

TURNS, SYSTEM_PROMPT, RESULT = 500, 40_000, 2_000
VIEWS = ("", "run/long/timeline", "run/long/conversation", "run/long/diff", "search/replay")
# From the start of the navigation until the frame after the one that drew the view.
PAINTED = """() => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""


def long_run(changed_at: int | None = None) -> Agent:
    agent = Agent(system=prompt(SYSTEM_PROMPT))
    for number in range(1, TURNS):
        order = -1 if number == changed_at else number
        agent.turn("lookup", {"order": order}, file_text(number, RESULT))
    return agent.model(text="Done.")


def opening_ms(browser: Browser, url: str) -> float:
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        took = page.evaluate(PAINTED)
        assert not errors
        assert page.inner_text("main")
        return took


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, agent = Path(scratch), long_run(changed_at=400)
        agent.save(folder / "long.cassette")
        long_run().save(folder / "baseline.cassette")
        command = [sys.executable, "-m", "playhead", "report", "long", "--baseline", "baseline"]
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        took, file = time.perf_counter() - started, folder / "report.html"
        yield Figure(f"Writing the report of {TURNS} turns with a baseline", f"{took:.1f} s")
        wire = sum(len(body_bytes(each.request.body) + each.reply) for each in agent.exchanges)
        sizes = (file.stat().st_size, SYSTEM_PROMPT + RESULT * (TURNS - 1), wire)
        yield Figure(
            "Its size, against the run's distinct text and its traffic",
            "{:.2f} MB against {:.2f} MB and {:.0f} MB".format(*(size / 1e6 for size in sizes)),
        )
        with sync_playwright() as playwright:
            browser = launch(playwright)
            urls = [f"{file.as_uri()}#/{view}" for view in VIEWS]
            slowest = max(median(opening_ms(browser, url) for _ in range(5)) for url in urls)
    yield Figure(
        "Opening its slowest view", f"{slowest / 1000:.2f} s", "", "≤ 1 s", slowest <= 1000
    )
