"""The size and the speed in Chromium of a report: python -m benchmarks.report PAGE."""

import shutil
import statistics
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

REPEATS = 5
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

# Each gives milliseconds until the next frame has been drawn.
DRAWN = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
STEP = f"""async (settings) => {{
  const start = performance.now();
  change(document.body, settings);
  if (settings.view) await showAddress();
  {DRAWN}
  return performance.now() - start;
}}"""
STEPS = {
    "unpack the rows": {"view": "rows"},
    "show the texts": {"texts": "1"},
    "sort by another metric": {"order": "down.sim"},
    "search": {"q": "e"},
    "filter by status": {"q": "", "status": "ok"},
    "filter by language": {"lang": "ru"},
    "compare": {"view": "compare"},
    "choose rows won by B": {"won": "b"},
}


def measure(browser, path):
    page = browser.new_page()
    page.goto(path.absolute().as_uri())
    times = {"load": page.evaluate(f"async () => {{ {DRAWN} return performance.now(); }}")}
    times |= {name: page.evaluate(STEP, settings) for name, settings in STEPS.items()}
    page.close()
    return times


def main():
    path = Path(sys.argv[1])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        runs = [measure(browser, path) for _ in range(REPEATS)]
    print(f"{path.stat().st_size / 1e6:.1f} MB")
    for name in runs[0]:
        times = [run[name] for run in runs]
        print(f"{name:<24} median {statistics.median(times):6.0f} ms, most {max(times):6.0f} ms")


if __name__ == "__main__":
    main()
