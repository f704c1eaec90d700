"""Latency from a pointer move to the redrawn lab, in Chromium: `python -m benchmarks.lab`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

MOVE_COUNT = 40
THREE_CLASS_POINTS = (
    "[[0.5,1.5,0],[1,1,0],[1.5,0.5,0],[3,0.5,1],[2,2,1],[1,2.5,1],[3.2,2.9,2],[3.9,2.2,2]]"
)
POINT, START, SLIDER = "[data-point]", ".handle", "[type=range][aria-label={!r}]"
SCENARIOS = [
    ("Line or curve: a point", "line?data=lesson", POINT),
    ("Line or curve: a point, own table", "line?points=[[-1,1]]", POINT),
    ("Score: w, own table", "score", SLIDER.format("Weight, w")),
    ("Descent: the start", "descent?data=lesson", START),
    ("Descent: the start, own table", "descent", START),
    (
        "Boundary: a point, three classes",
        f"boundary?data=lesson&points={THREE_CLASS_POINTS}",
        POINT,
    ),
    ("Boundary: a point, own table", "boundary?points=[[-1,0,1]]", POINT),
    ("Decide: the threshold", "decide?data=lesson&threshold=0.05", SLIDER.format("Threshold")),
    ("Decide: the threshold, own table", "decide?threshold=0.05", SLIDER.format("Threshold")),
]
# The code card changes with every response. A task queued from the next frame runs after paint.
INSTALL_TIMER = """() => {
  let moveTime;
  addEventListener("pointermove", (event) => (moveTime = event.timeStamp), true);
  window.armTimer = () => (window.latency = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - moveTime)));
    });
    observer.observe(document.querySelector("#code"), { subtree: true, childList: true });
  }), null);
}"""

GET_REQUEST_DURATIONS = """() => performance.getEntriesByType("resource")
  .filter((entry) => entry.name.includes("/api/")).slice(1).map((entry) => entry.duration)"""


def write_table(path: Path, row_count: int = 100_000) -> None:
    random = np.random.default_rng(0)
    X = random.normal(size=(row_count, 10))
    y = X @ random.normal(size=10) + random.logistic(size=row_count) > 1
    header = ",".join([*"abcdefghij", "y"])
    np.savetxt(path, np.column_stack([X, y]), "%.5g", ",", header=header, comments="")


def measure_latencies(page: Page, selector: str) -> list[float]:
    """Return the milliseconds from each pointer move to the frame that shows its result."""
    element = page.locator(selector).first
    left, top, width, height = element.bounding_box().values()
    page.wait_for_load_state("networkidle")
    page.evaluate(INSTALL_TIMER)
    page.mouse.move(left + width / 2, top + height / 2)
    page.mouse.down()
    page.wait_for_timeout(200)
    latencies = []
    for index in range(MOVE_COUNT):
        page.evaluate("armTimer()")
        page.mouse.move(left + width / 2 + 10 + 7 * (index % 12), top + height / 2)
        latencies.append(page.evaluate("latency"))
    return latencies


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        write_table(table := Path(directory, "table.csv"))
        command = [sys.executable, "-m", "oddsmith", "lab", table, "--target", "y", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout.readline().strip()
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                print("| Drag | Refit, ms | Drawn, ms | Drawn, 95% |\n|---|---|---|---|")
                for name, fragment, selector in SCENARIOS:
                    page = browser.new_page(viewport={"width": 1280, "height": 900})
                    page.goto(f"{url}#{fragment}")
                    median, p95 = np.percentile(measure_latencies(page, selector), [50, 95])
                    request_time = np.median(page.evaluate(GET_REQUEST_DURATIONS))
                    print(f"| {name} | {request_time:.0f} | {median:.0f} | {p95:.0f} |", flush=True)
                    page.close()
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
