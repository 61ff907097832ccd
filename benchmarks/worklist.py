"""How long the review page takes to open its worklist: ``python -m benchmarks.worklist FOLDER``.

FOLDER is filled with 100,000 studies on the first run, and kept for the next. A second argument is the URL
of an empty PostgreSQL database, to use in place of SQLite.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.filler import fill
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings
from tests.support.browser import chromium
from tests.support.service import Service

STUDIES = 100_000
RUNS = 21

TIME_THE_FIRST_PAINT = """
window.painted = new Promise((resolve) => {
  new MutationObserver((_, observer) => {
    if (!document.querySelector("tbody tr")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }).observe(document, { childList: true, subtree: true });
});
"""

_QUERIES = {
    "newest first": {},
    "most suspicious first": {"order": "suspicion"},
    "a name that nobody has": {"patient": "nobody"},
    "that name, by suspicion": {"patient": "nobody", "order": "suspicion"},
    "every date": {"date_from": "2000-01-01", "date_to": "2100-01-01"},
    "a modality that none has": {"modality": "ct"},
    "candidates, by suspicion": {"finding": "candidates", "order": "suspicion"},
    "disputed": {"review": "disputed"},
    "unread by one reader": {"review": "unread", "reader": "Reader 1"},
    "in conflict": {"conflict": True},
    "failed delivery": {"delivery": "failed"},
    "sent, which none is": {"delivery": "sent"},
}


def report(name: str, milliseconds: list[float]) -> None:
    low, middle, high = min(milliseconds), statistics.median(milliseconds), max(milliseconds)
    print(f"{name:<40} median {middle:4.0f} ms, from {low:.0f} to {high:.0f}")


def main(folder: Path, database_url: str | None = None) -> None:
    if not (folder / "data").exists():
        fill(Runtime.open(Settings(data_dir=folder / "data", database_url=database_url)), STUDIES)
    database = {"database_url": database_url} if database_url else {}
    with Service(folder, **database) as service, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(TIME_THE_FIRST_PAINT)
        devtools = page.context.new_cdp_session(page)
        for visit in ("first", "later"):
            times = []
            for _ in range(RUNS):
                page.goto("about:blank")
                if visit == "first":
                    devtools.send("Network.clearBrowserCache")
                page.goto(service.url)
                times.append(page.evaluate("painted"))
            report(f"To 50 painted rows, {visit} visit", times)
        for name, query in _QUERIES.items():
            answers = [service.http.get("/studies", params=query).raise_for_status() for _ in range(RUNS)]
            report(f"GET /studies, {name}", [1000 * each.elapsed.total_seconds() for each in answers])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
