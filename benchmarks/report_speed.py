"""The size of a long run's report, and how soon it opens. `python -m benchmarks.report_speed`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from benchmarks.coding_run import file_text, prompt
from playhead_core.exchange import body_bytes
from tests.analysis.traffic import Agent
from tests.report.browser import launch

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
        page.goto(url)
        return page.evaluate(PAINTED)


def measure(folder: Path) -> None:
    agent = long_run(changed_at=400)
    agent.save(folder / "long.cassette")
    long_run().save(folder / "baseline.cassette")
    command = [sys.executable, "-m", "playhead", "report", "long", "--baseline", "baseline"]
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    print(f"written in {time.perf_counter() - started:.1f} s")
    file = folder / "report.html"
    sizes = {
        "on the wire": sum(len(body_bytes(e.request.body) + e.reply) for e in agent.exchanges),
        "distinct text": SYSTEM_PROMPT + RESULT * (TURNS - 1),
        "report": file.stat().st_size,
    }
    print(", ".join(f"{name}: {size / 1e6:.2f} MB" for name, size in sizes.items()))
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for view in VIEWS:
            took = median(opening_ms(browser, f"{file.as_uri()}#/{view}") for _ in range(5))
            print(f"#/{view}: {took / 1000:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))
