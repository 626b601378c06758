"""A report shows nothing of a group of fewer than 5 people, and nothing follows by subtraction."""

import polars as pl
import pytest

from tests.support.tables import audited, biased, page_of, prepared

TABLE = biased(400).with_columns(decision=pl.col("skill") > 0).with_row_index("member")


def with_loner(decision, rows=1):
    loner = TABLE.head(1).with_columns(
        group=pl.lit("rare"), decision=pl.lit(decision), member=pl.lit(999, pl.UInt32)
    )
    return pl.concat([TABLE, *[loner] * rows])


@pytest.mark.parametrize(
    ("rows", "fields"),
    [
        (1, {}),
        (4, {"sensitive": ["group", "town"]}),
        (9, {"person_column": "member"}),
    ],
)
def test_no_part_of_a_report_depends_on_a_small_groups_decisions(rows, fields):
    fields = {
        "mode": "clean",
        "sensitive": ["group"],
        "label": "y",
        "person_column": "none",
    } | fields
    datasets = [prepared(with_loner(decision, rows), **fields) for decision in (False, True)]
    first, second = (
        audited(dataset, prediction_column="decision", max_gap=0.9) for dataset in datasets
    )
    assert first == second
    assert page_of(first) == page_of(second)
    assert first.verdict == "inconclusive"
    assert "do not follow by subtraction" in " ".join(first.warnings)

    shares = {group.name: group.share.value for group in first.groups}
    assert {share for name, share in shares.items() if "rare" in name} == {None}
    assert sum(filter(None, shares.values())) == pytest.approx(1)
    assert {group.name: group.share for group in datasets[0].summary.groups} == pytest.approx(
        shares
    )
