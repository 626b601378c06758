"""Answers are united, and written as options that a shell reads back unchanged."""

import json
import subprocess

import pytest
import typer
from starlette.datastructures import FormData

from app.cli.findings import choice_lines, shell_word
from app.cli.main import cli
from app.cli.options import UploadFields
from app.console.answers import next_round, with_answers
from core.answers import JSON_FIELDS, unite
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.jobs.audit.request import AuditRequest
from core.jobs.training.request import JobRequest
from core.monitors.types import BatchRequest


def test_answers_that_set_one_list_or_one_mapping_are_united():
    first = {"waive": ["old", "a"], "merge_groups": '{"race": {"Rest": ["X"]}}', "decimal": "."}
    second = {"waive": ["old", "b"], "merge_groups": '{"race": {"Rest": ["Y"]}, "sex": {}}'}
    assert unite([first, second]) == {
        "waive": ["old", "a", "b"],
        "merge_groups": {"race": {"Rest": ["X", "Y"]}, "sex": {}},
        "decimal": ".",
    }


def test_a_name_that_looks_like_json_stays_text():
    assert unite([{"count_column": '{"a": 1}'}]) == {"count_column": '{"a": 1}'}


def test_every_mapping_of_an_upload_is_known_as_json():
    fields = DatasetSpec.model_fields
    assert {name for name in fields if fields[name].default == {}} == set(JSON_FIELDS)


def test_a_later_round_of_answers_replaces_an_earlier_one():
    answers = {
        "answer-10-1": {"exclude": ["c"], "threshold": None},
        "answer-9-1": {"exclude": ["a"], "waive": ["x"]},
        "answer-9-2": {"waive": ["y"]},
    }
    form = FormData({name: json.dumps(fields) for name, fields in answers.items()})
    fields = with_answers({"exclude": ["typed"], "threshold": 1, "name": "Kept"}, form)
    assert fields == {"exclude": ["c"], "waive": ["x", "y"], "name": "Kept"}
    assert next_round(form) == 11
    with pytest.raises(InputError):
        with_answers({}, FormData({"answer-1-1": "[1]"}))


def test_repeats_of_a_json_option_are_united():
    options = UploadFields(missing_values=['{"a": [0]}', '{"a": [9], "b": [1]}'])
    assert json.loads(options.stated()["missing_values"]) == {"a": [0, 9], "b": [1]}
    with pytest.raises(InputError, match="--groups takes a JSON object"):
        UploadFields(groups=["{oops", "{}"]).stated()


@pytest.mark.parametrize("text", ["it's $HOME `x` !", "a\nb\x1b[2J'\\c\u202e!", "-é *"])
def test_a_shell_reads_a_word_back_unchanged(text):
    word = shell_word(text)
    assert word.isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {word}"]) == text.encode()


@pytest.mark.parametrize(
    ("fields", "typed", "lines"),
    [
        ({"waive": ["a", "b c"]}, {"waive": ["a"]}, ["  Do:", "    --waive 'b c'"]),
        ({"day_first": False}, {}, ["  Do:", "    --month-first"]),
        ({"count_column": "n"}, {"count_column": "m"}, ["  Do:", "    --count-column n"]),
        (
            {"exclude": ["a"]},
            {"exclude": ["a", "b"]},
            ["  Do (first remove --exclude):", "    --exclude a"],
        ),
        ({"threshold": None}, {"threshold": "1"}, ["  Do (first remove --threshold)"]),
        (
            {"bands": '{"age": [40]}'},
            {"bands": ['{"age": [30]}']},
            ["  Do (first remove --bands):", """    --bands '{"age": [40]}'"""],
        ),
        (
            {"bands": '{"age": [30, 40]}'},
            {"bands": ['{"age": [30]}']},
            ["  Do:", """    --bands '{"age": [30, 40]}'"""],
        ),
    ],
)
def test_a_choice_is_written_as_the_change_to_the_command(fields, typed, lines):
    assert choice_lines({"label": "Do", "fields": fields}, typed) == lines


def test_every_field_that_a_choice_can_set_is_an_option():
    commands = typer.main.get_command(cli).commands

    def options(command):
        return {parameter.name for parameter in command.params}

    add_batch = commands["monitor"].commands["add"]
    upload = DatasetSpec.model_fields.keys() - {"name", "file_name", "seed"}
    for command in (*map(commands.get, ("inspect", "train", "audit")), add_batch):
        assert upload <= options(command)
    assert AuditRequest.model_fields.keys() - options(commands["audit"]) == {"dataset_id", "job_id"}
    assert BatchRequest.model_fields.keys() - options(add_batch) == {"dataset_id"}
    search = JobRequest.model_validate({"dataset_id": "x", "max_gap": 0.1}).root
    answers = {"favorable_prediction", "no_score_values", "drop_features", "add_features"}
    assert answers <= options(commands["train"]) & type(search).model_fields.keys()
