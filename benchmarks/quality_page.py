"""How long the quality page and /metrics take: ``python -m benchmarks.quality_page FOLDER``.

FOLDER is filled with a year's 100,000 studies on the first run, and kept for the next. A second argument is
the URL of an empty PostgreSQL database, to use in place of SQLite.
"""

import random
import sys
from pathlib import Path

from sqlalchemy import bindparam, select, text, update

from benchmarks.filler import fill
from benchmarks.worklist import STUDIES, TIME_THE_FIRST_PAINT, report
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings
from nodulecad.storage.tables import Answer, Input, InputKind, Review, Status
from tests.support.browser import chromium
from tests.support.service import Service

RUNS = 7
_DEVICES = [f"Maker {number % 4} Model {number % 3} (ROOM{number})" for number in range(1, 13)]
_UNANSWERED = (
    (0.2, Status.SKIPPED, "Not a frontal view: the header says lateral, oblique or decubitus"),
    (0.02, Status.SKIPPED, "The base of the left lung was not assessed: it is cut off. Nothing was marked"),
    (0.01, Status.SKIPPED, "The patient is under 18: the detector is validated on adults only"),
    (0.002, Status.FAILED, "The JPEG 2000 data is damaged and cannot be decoded"),
)
_NOISY = (0.4, Status.SKIPPED, "The detail of both lungs was not assessed: it is too noisy")


def vary(runtime: Runtime) -> None:
    """Give the filler's inputs devices, models, outcomes, times and readers. One device has a bad spell."""
    rng = random.Random(0)
    with runtime.database.writing() as session:
        stored = session.execute(select(Input.id, Input.answer).order_by(Input.id)).all()
        rows = [
            {"number": number} | _varied(index / len(stored), answer is Answer.CANDIDATES, rng)
            for index, (number, answer) in enumerate(stored)
        ]
        session.connection().execute(update(Input).where(Input.id == bindparam("number")), rows)
        if not runtime.database.is_sqlite:
            session.execute(text("ANALYZE"))  # As autovacuum would have, in a year.


def _varied(progress: float, is_flagged: bool, rng: random.Random) -> dict[str, object]:
    is_ct, device = rng.random() < 0.1, rng.choice(_DEVICES)
    causes = (_NOISY,) if device == _DEVICES[0] and 0.94 < progress < 0.98 else _UNANSWERED
    status, reason = next((each[1:] for each in causes if rng.random() < each[0]), (Status.DONE, None))
    readers, seconds = rng.choices((0, 1, 2), (70, 25, 5))[0], rng.lognormvariate(0, 0.7)
    is_disputed = readers == 2 and rng.random() < 0.1
    return {
        "kind": InputKind.CT if is_ct else InputKind.RADIOGRAPH,
        "device": f"Scanner {rng.randrange(3)}" if is_ct else device,
        "model": "network-0123456789" if progress < 0.7 else "network-abcdef0123",
        "status": status,
        "reason": reason,
        "partly_seen": rng.random() < 0.01,
        "reader_count": readers,
        "review": Review.DISPUTED if is_disputed else Review.READ if readers else Review.UNREAD,
        "has_nodule": rng.random() < (0.3 if is_flagged else 0.02) if readers and not is_disputed else None,
        "result_seconds": seconds,
        "report_seconds": seconds + rng.expovariate(3),
    }


def main(folder: Path, database_url: str | None = None) -> None:
    if not (folder / "data").exists():
        runtime = Runtime.open(Settings(data_dir=folder / "data", database_url=database_url))
        fill(runtime, STUDIES, candidates=1)  # The page reads none.
        vary(runtime)
    database = {"database_url": database_url} if database_url else {}
    with Service(folder, **database) as service, chromium() as browser:

        def milliseconds(path: str) -> float:
            return 1000 * service.http.get(path).raise_for_status().elapsed.total_seconds()

        report("GET /metrics, counting", [milliseconds("/metrics")])
        for path in ("/metrics", "/quality", "/quality?weeks=52", "/quality.csv?weeks=52"):
            report(f"GET {path}", [milliseconds(path) for _ in range(RUNS)])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(TIME_THE_FIRST_PAINT)
        page.goto(f"{service.url}/#/quality")
        for period in ("26 weeks", "All dates"):
            page.get_by_label("Period").select_option(label=period)
            page.wait_for_load_state("networkidle")
            times = []
            for _ in range(RUNS):
                page.reload()
                times.append(page.evaluate("painted"))
            report(f"To the painted page, {period}", times)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
