"""How soon the next task shows on the labelling page, with 150 classes and a slow network.

python -m benchmarks.pages
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from askless.api.projects import NewClass
from askless.synthetic import CLASSES
from harness.browsing import chromium, shown_id, sign_in
from harness.embedded import Embedded

# From the press of Enter until the frame that holds the next task has been drawn.
STOPWATCH = """() => {
    window.waits = [];
    addEventListener("keydown", ({ key, timeStamp }) => {
        if (key !== "Enter") return;
        const before = document.querySelector("#fields").firstChild;
        const stop = () => waits.push(performance.now() - timeStamp);
        const look = () => {
            const isNew = document.querySelector("#fields").firstChild !== before;
            isNew ? scheduler.postTask(stop, { priority: "user-blocking" })
                  : requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, { capture: true });
}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=120)
    parser.add_argument("--pace", type=float, default=0.5, help="Seconds between answers.")
    parser.add_argument("--delay", type=int, default=100, help="Milliseconds added to a request.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Embedded(Path(folder, "data")) as system:
        project = system.new_project(folder, rows=9_000, budget=10 * options.answers)
        for number in range(150 - len(CLASSES)):
            project.admin.add_class(NewClass(name=f"Ledger {number}", description="An account"))
        key_id = project.annotator().key_id
        project.admin.start()
        project.settled()
        waits = measure(project, key_id, options)
    median, high = np.percentile(waits, [50, 95])
    print(
        f"{len(waits)} answers: the next task showed after a median of {median:.0f} ms; "
        f"95% within {high:.0f} ms, the slowest {max(waits):.0f} ms."
    )


def measure(project, key_id, options):
    labels = dict(project.truth.select("id", "label").iter_rows())
    with chromium() as browser:
        page = browser.new_page()
        sign_in(page, project.system, key_id)
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", unlimited | {"latency": options.delay})
        page.evaluate(STOPWATCH)
        for _ in range(options.answers):
            page.keyboard.insert_text(labels[shown_id(page)])
            time.sleep(options.pace / 2)
            page.keyboard.press("Enter")
            time.sleep(options.pace / 2)
        return page.evaluate("waits")


if __name__ == "__main__":
    main()
