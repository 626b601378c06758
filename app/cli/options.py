"""Groups of command-line options that several commands share.

Each group is a dataclass, and each of its fields is an option. In a class whose name ends in
`Fields`, a field is sent to the API under its own name unless it is None. So to offer another API
field, add it here with a default of None. These are not the API's pydantic models, because
importing those would make `--help` slow.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from app.cli.findings import united_json
from core.answers import JSON_FIELDS

Texts = list[str] | None
"""The type of an option that may be repeated."""


@dataclass
class Connection:
    """The options that say where the service is, and which API key to use."""

    url: Annotated[str, Option(envvar="FAIRSP_URL", help="The service.")] = "http://127.0.0.1:8000"
    key: Annotated[
        str | None,
        Option(
            "--key",
            "--api-key",
            envvar="FAIRSP_API_KEY",
            help="The API key. Prefer FAIRSP_API_KEY.",
        ),
    ] = None


@dataclass
class TableFields:
    """The options that say how to read a table, and what its rows stand for.

    `fairsp randomize` reads a table as an upload does, so it has these too.
    """

    weight_column: Annotated[str | None, Option(help="Each row's sampling weight.")] = None
    count_column: Annotated[
        str | None, Option(help="How many people a row stands for, or `none`.")
    ] = None
    outcome_count_column: Annotated[
        str | None, Option(help="How many of a row's people had an outcome.")
    ] = None
    person_column: Annotated[
        str | None, Option(help="Rows with one value are one person. Or `none`.")
    ] = None
    cluster_column: Annotated[Texts, Option(help="Rows sampled together. Repeatable.")] = None
    groups: Annotated[Texts, Option(help="JSON: each sensitive column's values.")] = None
    merge_groups: Annotated[Texts, Option(help="JSON: groups to pool.")] = None
    bands: Annotated[Texts, Option(help="JSON: where to cut a numeric attribute.")] = None
    unknown_values: Annotated[Texts, Option(help="A value that means no answer. Repeatable.")] = (
        None
    )
    missing_values: Annotated[
        Texts, Option(help="JSON: each column's values that stand for nothing.")
    ] = None
    include: Annotated[Texts, Option(help="A column or value to keep. Repeatable.")] = None
    exclude: Annotated[Texts, Option(help="A column that is no feature. Repeatable.")] = None
    categorical: Annotated[Texts, Option(help="A column to treat as categories. Repeatable.")] = (
        None
    )
    numeric: Annotated[Texts, Option(help="A column to treat as numbers. Repeatable.")] = None
    waive: Annotated[Texts, Option(help="CODE:COLUMN, a finding to set aside. Repeatable.")] = None
    column_names: Annotated[str | None, Option(help="Comma-separated, if there is no header.")] = (
        None
    )
    decimal: Annotated[str | None, Option(help="The decimal mark, if it is ambiguous.")] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="If dates are ambiguous.")
    ] = None

    def stated(self) -> dict[str, Any]:
        """Return the API's fields for the options that were given.

        The repeats of a JSON option are united, since each may be the answer to one question.
        """
        return {
            name: united_json(name, value) if name in JSON_FIELDS else value
            for name, value in without_none(**vars(self)).items()
        }


@dataclass
class UploadFields(TableFields):
    """The options that say how to read an uploaded table, and what its columns mean."""

    like: Annotated[str | None, Option(help="A dataset whose fields are the defaults.")] = None
    mode: Annotated[str | None, Option(help="randomized, raw, clean or simulate.")] = None
    sensitive: Annotated[Texts, Option(help="The attribute column. Repeatable.")] = None
    label: Annotated[str | None, Option(help="The outcome column.")] = None
    positive_label: Annotated[Texts, Option(help="An outcome that is positive. Repeatable.")] = None
    ignore_label: Annotated[Texts, Option(help="An outcome that is no label. Repeatable.")] = None
    favorable_label: Annotated[str | None, Option(help="The outcome that people want.")] = None
    epsilon: Annotated[list[float] | None, Option(help="The local privacy budget.")] = None
    mechanism: Annotated[str | None, Option(help="per_column or joint.")] = None
    probability_columns: Annotated[
        Texts, Option(help="JSON: the column that holds each group's probability.")
    ] = None
    clean_column: Annotated[Texts, Option(help="A yes/no column marking true values.")] = None
    clean_ratio: Annotated[float | None, Option(help="In simulate mode, the clean share.")] = None
    disclosure: Annotated[str | None, Option(help="self_selected or random.")] = None
    redraw: Annotated[
        bool | None, Option("--redraw", help="Randomize again rows that the project holds.")
    ] = None
    model_budget: Annotated[float | None, Option(help="The most that dp_margin may spend.")] = None
    expires_in: Annotated[float | None, Option(help="Seconds until the rows are erased.")] = None


@dataclass
class TargetFields:
    """The options that set the fairness limit: which rates should match, and how closely."""

    constraint: Annotated[
        str | None, Option(help="demographic_parity, equal_opportunity or equalized_odds.")
    ] = None
    max_gap: Annotated[
        float | None, Option(help="The largest gap allowed: 0.02 is two points.")
    ] = None
    min_ratio: Annotated[float | None, Option(help="The lowest impact ratio allowed.")] = None
    tolerance: Annotated[float | None, Option(help="The gap that the verdict is judged by.")] = None


@dataclass
class ScoreCodeFields:
    """The options that say whether a value far from a column's other scores is a score at all."""

    no_score_values: Annotated[
        list[float] | None, Option(help="A code for no score, such as 9999. Repeatable.")
    ] = None
    real_score_values: Annotated[
        list[float] | None, Option(help="A far value that is a real score. Repeatable.")
    ] = None


@dataclass
class ColumnFields(ScoreCodeFields):
    """The options that say what a column of decisions or scores means: the audited column, or that
    of the model in use."""

    favorable_prediction: Annotated[
        Texts, Option(help="What people want in the column: a value, `high` or `low`. Repeatable.")
    ] = None
    higher_score_means: Annotated[
        str | None, Option(help="The label value that high scores predict.")
    ] = None
    positive_prediction: Annotated[
        Texts, Option(help="A predicted label that is positive. Repeatable.")
    ] = None


@dataclass
class FeatureFields:
    """The options that change which of a dataset's columns a model learns from."""

    drop_features: Annotated[
        Texts, Option(help="A feature that this model must not use. Repeatable.")
    ] = None
    add_features: Annotated[
        Texts, Option(help="A column that nearly decides the label, to use. Repeatable.")
    ] = None


@dataclass
class AlternativeFields:
    """The options of a search for a fairer alternative to the model in use, the champion."""

    champion_column: Annotated[
        str | None, Option(help="The decisions or scores of the model in use.")
    ] = None
    champion_threshold: Annotated[str | None, Option(help="The cut of its scores.")] = None
    selection_rate: Annotated[
        float | None, Option(help="The share of positive decisions to hold.")
    ] = None
    assurance: Annotated[
        float | None, Option(help="The wanted chance that the verdict is met.")
    ] = None


@dataclass
class ReportFields:
    """The options that shape the report of a training job or an audit."""

    name: Annotated[str | None, Option(help="A title. It heads the report.")] = None
    reference_group: Annotated[
        Texts, Option(help="The group to compare with. Once for each sensitive column.")
    ] = None
    min_share: Annotated[
        float | None, Option(help="Leave groups under this share out of the verdict.")
    ] = None
    controls: Annotated[Texts, Option(help="A column to adjust for. Repeatable.")] = None
    segment_column: Annotated[str | None, Option(help="Also report within each value.")] = None
    drivers: Annotated[
        bool | None, Option("--drivers", help="Split each difference among the features.")
    ] = None
    favorable_name: Annotated[str | None, Option(help="What to call the wanted outcome.")] = None
    tool: Annotated[str | None, Option(help="For the page: what was audited.")] = None
    distribution_date: Annotated[str | None, Option(help="For the page: its first use.")] = None
    auditor: Annotated[str | None, Option(help="For the page: who audited it.")] = None
    data_source: Annotated[str | None, Option(help="For the page: the rows' source.")] = None


@dataclass
class Output:
    """The options that say how to print and save a report, and whether its verdict sets the exit
    code."""

    report: Annotated[
        Path | None, Option(help="Where to save the HTML report. Default: report-JOB.html.")
    ] = None
    layout: Annotated[
        Literal["standard", "ll144"],
        Option(help="Of the HTML report. ll144 is for New York City's hiring audits."),
    ] = "standard"
    json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False
    check: Annotated[
        bool, Option("--check", help="Exit 0 on met, 3 on not_met, 4 on inconclusive.")
    ] = False


def without_none(**fields: Any) -> dict[str, Any]:
    """Return the fields that are not None, so that the service's defaults apply to the others."""
    return {name: value for name, value in fields.items() if value is not None}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as a parameter, whose fields Typer shows as options.

    Typer reads a function's signature, and cannot group options. So the wrapper's signature has the
    fields in place of each dataclass, and the wrapper gathers their values back into one.
    """
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in declared.items()
        if is_dataclass(parameter.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        """Call the command with each group's values gathered into its dataclass."""
        gathered = {
            name: group(**{field: values.pop(field) for field in members[name]})
            for name, group in groups.items()
        }
        command(**values, **gathered)

    options: list[inspect.Parameter] = []
    for name, parameter in declared.items():
        options += members[name].values() if name in groups else [parameter]
    vars(wrapper)["__signature__"] = inspect.Signature(
        [option.replace(kind=option.KEYWORD_ONLY) for option in options]
    )
    wrapper.__annotations__ = {option.name: option.annotation for option in options}
    return wrapper
