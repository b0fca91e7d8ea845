"""Print how many frames a second `hijp play` draws in Chromium, and fail under 20.

Usage: python benchmarks/play.py [MODEL] [--seconds 10]

A frame counts if its picture differs from the last, and the browser then paints before the next is drawn.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time

from playwright.sync_api import Page, sync_playwright

WANTED_PER_S = 20
PROBLEM_S = 2  # A controller at its goal may stand still, so it gets new problems.
COUNTER = """
const draw = CanvasRenderingContext2D.prototype.drawImage;
let last, painting;
window.painted = 0;
CanvasRenderingContext2D.prototype.drawImage = function (image, ...rest) {
  draw.call(this, image, ...rest);
  if (!this.canvas.closest("#scene") || image.src === last) return;
  last = image.src;
  painting ??= requestAnimationFrame(() => { window.painted += 1; painting = null; });
};
"""


def frames_per_s(page: Page, seconds: float) -> float:
    first, started = page.evaluate("[painted, performance.now()]")
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        page.dispatch_event("#problem", "click")
        page.wait_for_timeout(1000 * PROBLEM_S)
    last, ended = page.evaluate("[painted, performance.now()]")
    return 1000 * (last - first) / (ended - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="pusht")
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    command = [sys.executable, "-m", "hijp", "play", options.model, "--port", "0", "--no-browser"]
    rates = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address = server.stdout.readline().strip() or sys.exit("hijp play did not start.")
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.add_init_script(COUNTER)
            page.goto(address)
            page.wait_for_function("() => painted > 20")
            for speed in ("1", "3"):
                page.select_option("#speed", speed)
                rates.append(frames_per_s(page, options.seconds))
                print(f"{speed} × speed: {rates[-1]:.1f} frames/s. The page says: {page.inner_text('#pace')}.")
        finally:
            server.send_signal(signal.SIGINT)
    print(f"Chromium draws without a GPU, on {os.cpu_count()} cores with a load of {os.getloadavg()[0]:.1f}.")
    if min(rates) < WANTED_PER_S:
        sys.exit(f"That is under {WANTED_PER_S} frames a second.")


if __name__ == "__main__":
    main()
