"""Groups of options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

Texts = list[str] | None


@dataclass
class Connection:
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
class SamplingFields:
    weight_column: Annotated[str | None, Option(help="Each row's sampling weight.")] = None
    count_column: Annotated[str | None, Option(help="How many people a row stands for.")] = None
    person_column: Annotated[str | None, Option(help="Rows with one value are one person.")] = None
    cluster_column: Annotated[Texts, Option(help="Rows sampled together. Repeatable.")] = None


@dataclass
class UploadFields(SamplingFields):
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
        str | None, Option(help="JSON: the column that holds each group's probability.")
    ] = None
    clean_column: Annotated[Texts, Option(help="A yes/no column marking true values.")] = None
    clean_ratio: Annotated[float | None, Option(help="In simulate mode, the clean share.")] = None
    disclosure: Annotated[str | None, Option(help="self_selected or random.")] = None
    groups: Annotated[str | None, Option(help="JSON: each sensitive column's values.")] = None
    merge_groups: Annotated[str | None, Option(help="JSON: groups to pool.")] = None
    bands: Annotated[str | None, Option(help="JSON: where to cut a numeric attribute.")] = None
    unknown_values: Annotated[Texts, Option(help="A value that means no answer. Repeatable.")] = (
        None
    )
    include: Annotated[Texts, Option(help="A column or value to keep. Repeatable.")] = None
    exclude: Annotated[Texts, Option(help="A column to leave out. Repeatable.")] = None
    categorical: Annotated[Texts, Option(help="A column to treat as categories. Repeatable.")] = (
        None
    )
    column_names: Annotated[str | None, Option(help="Comma-separated, if there is no header.")] = (
        None
    )
    decimal: Annotated[str | None, Option(help="The decimal mark, if it is ambiguous.")] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="If dates are ambiguous.")
    ] = None
    redraw: Annotated[
        bool | None, Option("--redraw", help="Randomize again rows that the project holds.")
    ] = None
    model_budget: Annotated[float | None, Option(help="The most that dp_margin may spend.")] = None
    expires_in: Annotated[float | None, Option(help="Seconds until the rows are erased.")] = None


@dataclass
class TargetFields:
    constraint: Annotated[
        str | None, Option(help="demographic_parity, equal_opportunity or equalized_odds.")
    ] = None
    max_gap: Annotated[
        float | None, Option(help="The largest gap allowed: 0.02 is two points.")
    ] = None
    min_ratio: Annotated[float | None, Option(help="The lowest impact ratio allowed.")] = None
    tolerance: Annotated[float | None, Option(help="The gap that the verdict is judged by.")] = None


@dataclass
class AlternativeFields:
    champion_column: Annotated[
        str | None, Option(help="The decisions or scores of the model in use.")
    ] = None
    champion_threshold: Annotated[str | None, Option(help="The cut of its scores.")] = None
    higher_score_means: Annotated[
        str | None, Option(help="The label value that its high scores predict.")
    ] = None
    positive_prediction: Annotated[Texts, Option(help="Its positive decision. Repeatable.")] = None
    selection_rate: Annotated[
        float | None, Option(help="The share of positive decisions to hold.")
    ] = None
    assurance: Annotated[
        float | None, Option(help="The wanted chance that the verdict is met.")
    ] = None


@dataclass
class ReportFields:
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


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        built = {name: groups[name](**{f: values.pop(f) for f in members[name]}) for name in groups}
        command(**values, **built)

    parameters = [
        field for p in own for field in (members[p.name].values() if p.name in groups else [p])
    ]
    vars(flat)["__signature__"] = inspect.Signature(
        [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    )
    flat.__annotations__ = {p.name: p.annotation for p in parameters}
    return flat
