"""Counting stored rows."""

from datetime import date

import pytest
from sqlalchemy import String, cast, update

from benchmarks.filler import fill
from nodulecad.api.quality_metrics import QualityMetrics
from nodulecad.pipeline.quality.summary import OTHERS, quality_of
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings
from nodulecad.storage.tables import Input, InputKind, Status, Study


@pytest.fixture
def runtime(tmp_path):
    opened = Runtime.open(Settings(data_dir=tmp_path, min_free_mb=1))
    fill(opened, 80, candidates=1)
    yield opened
    opened.database.engine.dispose()


def change(runtime, table, condition, **values):
    with runtime.database.writing() as session:
        session.execute(update(table).where(condition).values(**values))


def figures(runtime, **options):
    with runtime.database.reading() as session:
        return quality_of(session, **options)


def test_a_bulk_reanalysis_changes_nothing_until_its_results_come(runtime):
    before = figures(runtime)
    change(runtime, Input, Input.id > 0, status=Status.QUEUED)
    assert figures(runtime) == before
    change(runtime, Input, Input.id == 1, model="")
    assert figures(runtime).radiograph.overall.waiting == 1


def test_series_that_were_passed_over_are_in_no_share(runtime):
    change(runtime, Input, Input.id <= 5, kind=InputKind.CT)
    reason = "Passed over for series " + cast(Input.id, String)
    change(runtime, Input, Input.id <= 4, status=Status.SKIPPED, reason=reason)
    ct = figures(runtime).ct.overall
    assert (ct.inputs, ct.out_of_scope, ct.shares["skipped"].total) == (5, 4, 1)
    assert [(each.kind, each.count) for each in ct.reasons] == [("passed_over", 4)]


def test_the_period_ends_with_the_latest_study_that_is_not_in_the_future(runtime):
    change(runtime, Study, Study.id > 0, study_date="20190106")
    change(runtime, Study, Study.id == 1, study_date="29991231")
    change(runtime, Study, Study.id == 2, study_date="10000101")
    quality = figures(runtime, weeks=2)
    assert (quality.date_from, quality.earlier_studies) == (date(2018, 12, 24), 1)
    assert [(week.name, week.inputs) for week in quality.radiograph.weeks] == [
        ("2018-12-31", 78),
        ("2999-12-30", 1),
    ]
    assert len(figures(runtime, weeks=100_000).radiograph.weeks) == 3


def test_made_up_device_names_make_no_more_labels(runtime):
    change(runtime, Input, Input.id > 0, device=cast(Input.id, String))
    samples = [sample for family in QualityMetrics(runtime.database).collect() for sample in family.samples]
    devices = {sample.labels["group"] for sample in samples if sample.labels.get("by") == "device"}
    assert len(devices) == 51
    assert figures(runtime, device=OTHERS).radiograph.overall.inputs == 30
