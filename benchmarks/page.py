"""The size of a campaign's report, and how soon it answers in Chromium.

python -m benchmarks.page CAMPAIGN/results/report.html
"""

import shutil
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

# From the event until the browser has drawn its next frame.
ANSWER = """async ([selector, value]) => {
    const control = [...document.querySelectorAll(selector)].find(
        (each) => !each.options || [...each.options].some((option) => option.value === value));
    control.value = value;
    const start = performance.now();
    control.dispatchEvent(new Event(control.options ? "change" : "input"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""
STEPS = [
    ("input", "e"),
    ("input", "the people"),
    ("input", ""),
    ("select", "down.sim"),
    ("select", "de"),
    ("select", "ok"),
]


def main():
    path = Path(sys.argv[1]).resolve()
    print(f"{'size':<28}{path.stat().st_size / 1e6:8.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.monotonic()
        page.goto(f"{path.as_uri()}#texts=1", wait_until="commit")
        page.wait_for_selector("table")
        print(f"{'the first view':<28}{1e3 * (time.monotonic() - start):8.0f} ms")
        start = time.monotonic()
        page.get_by_role("link", name="Rows", exact=True).click()
        page.wait_for_selector(".example")
        print(f"{'the rows, unpacked':<28}{1e3 * (time.monotonic() - start):8.0f} ms")
        for step in STEPS:
            print(f"{' = '.join(step):<28}{page.evaluate(ANSWER, step):8.0f} ms")


if __name__ == "__main__":
    main()
