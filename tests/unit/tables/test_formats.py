"""What a later release stored is refused by name, and never misread."""

import io
import json

import onnx
import polars as pl
import pytest
from sqlalchemy import text

from core.datasets.parquet import read_table, write_table
from core.errors import FormatError
from core.model.runtime import Model
from core.store.database import Database, migrate
from tests.support.tables import BIASED_FIELDS, biased, prepared, train


def test_a_table_of_an_unknown_format():
    dataset, file = prepared(biased(100), **BIASED_FIELDS), io.BytesIO()
    pl.read_parquet(write_table(dataset)).write_parquet(file, metadata={"fairsp_format": "99"})
    with pytest.raises(FormatError, match="table format '99'"):
        read_table(file.getvalue(), dataset.description)


def test_a_model_of_an_unknown_format():
    model = onnx.load_from_string(train(prepared(biased(100), **BIASED_FIELDS), steps=1)[0])
    model.metadata_props[0].value = json.dumps({"format": 99})
    model.graph.node[0].op_type = "NotInventedYet"
    with pytest.raises(FormatError, match="model format '99'"):
        Model(model.SerializeToString())


def test_a_database_of_an_unknown_revision(tmp_path):
    with Database(f"sqlite:///{tmp_path}/fairsp.db").exclusively() as session:
        migrate(session)
        session.execute(text("UPDATE alembic_version SET version_num = '0099'"))
        with pytest.raises(FormatError, match="revision '0099'"):
            migrate(session)
