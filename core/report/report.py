"""The report of a training job or an audit: its sections, and the function that builds them.

A report compares a model's decisions between groups, such as the sexes. People's *answers* about
their group are either true (*disclosed*) or have random noise added for privacy (*randomized*). A
*gap* is the highest group's rate minus the lowest's.

A new section needs a field in `Report` and a line in `build_report`. Reports are stored as JSON, so
a new field must have a default, which older reports then take.
"""

from typing import Any, Literal

from core.datasets.outcome import ClassOutcome
from core.fairness.estimate import Gap
from core.fairness.measures.decisions import Gaps
from core.fairness.measures.performance import Performance
from core.fairness.target import Constraint
from core.fairness.verdict.decide import Judgement, Verdict
from core.findings import Finding
from core.predictions.direction import (
    AuditedColumn,
    knows_favorable_decision,
    knows_favorable_label,
)
from core.report.sections.disclosed import (
    CategoryTable,
    DisclosedGroup,
    Unknown,
    category_tables,
    disclosed_groups,
    unknown_rows,
)
from core.report.sections.drivers import Driver, list_drivers
from core.report.sections.finding import LeadFinding, lead_finding
from core.report.sections.groups import (
    Breakdown,
    by_attribute,
    lowest_opposite_ratio,
    naive_gaps,
    overall_performance,
    true_gaps,
    whole_breakdown,
)
from core.report.sections.notes.assumptions import list_assumptions
from core.report.sections.notes.privacy import Privacy, describe_privacy
from core.report.sections.notes.run import Run, describe_run
from core.report.sections.notes.sampling import Sampled, describe_sampling
from core.report.sections.notes.warnings import list_warnings
from core.report.sections.probabilities import ProbabilitySummary, summarise_probabilities
from core.report.sections.scores import ScoreSummary, summarise_scores
from core.report.sections.segments import Segment, measure_segments
from core.report.sections.training.companions import (
    Baseline,
    FrontierPoint,
    measure_baseline,
    measure_frontier,
    training_details,
)
from core.report.sections.training.comparison import Comparison, compare_with_champion
from core.report.sections.training.model_privacy import ModelPrivacy, explain_noise
from core.report.sections.training.protected_columns import (
    ProtectedColumn,
    list_protected_columns,
    protected_column_notes,
)
from core.report.sections.verdict import whole_evidence, whole_verdict
from core.report.subject import Subject


class Report(Breakdown):
    """How a model treats each group, with the noise in the answers removed."""

    kind: Literal["train", "audit"]
    finding: LeadFinding | None = None
    """The comparison that the report opens with."""
    protected_columns: list[ProtectedColumn] | None = None
    """For a training job, the columns such as sex and age that the model uses."""
    outcome: ClassOutcome
    """The names of the two decisions, and which of them people want."""
    audited_column: AuditedColumn | None = None
    """How the column of predictions was read, if the job audited one."""
    constraint: Constraint
    """The rates that should match."""
    deserving_label: Literal["positive", "negative"] = "positive"
    """Equal opportunity compares the rows with this label."""
    performance: Performance
    one_class: bool
    """The model predicts nearly one class, which makes any gap small."""
    worse_than_constant: bool = False
    """The model does worse on the measured rows than one decision for everyone."""
    by_attribute: dict[str, Breakdown] | None
    """The figures for each sensitive column alone, if there are several."""
    segments: dict[str, Segment] | None = None
    """The figures within each value of `segment_column` that has 5 people or more."""
    scores: ScoreSummary | None = None
    """The impact ratios at other thresholds, and each group's calibration."""
    drivers: list[Driver] | None = None
    """Each feature's part in each group's difference from the reference group, if asked for."""
    stand_in_explains: float | None = None
    """The drivers of predictions made elsewhere come from a simple model fitted to them. This is
    the share of the predictions' variance that it explains."""
    naive_gaps: Gaps
    """The gaps with the randomized answers read as true, which is what other tools would print."""
    true_gaps: Gaps | None
    """The gaps between the true groups. Only `simulate` mode keeps those."""
    lowest_impact_ratio: Gap
    """The lowest group's rate of the favorable decision, over the highest group's."""
    lowest_opposite_ratio: Gap | None = None
    """If it is not known which decision people want, the same ratio for the other decision."""
    verdict: Verdict | None
    """Whether the model keeps to the limit. It is null if no limit was given."""
    judgement: Judgement | None
    """What was judged, and why the verdict is what it is."""
    unknown: Unknown
    """The rows whose group is unknown."""
    disclosed: list[DisclosedGroup]
    """Each group's figures from only the people who gave their true group."""
    categories: list[CategoryTable] = []
    """The tables for New York City's Local Law 144."""
    privacy: Privacy
    probabilities: ProbabilitySummary | None = None
    """How estimated probabilities of each group were used, if the dataset has any."""
    sampling: Sampled | None = None
    """How the rows were sampled. Null if they are independent people of equal weight."""
    run: Run
    assumptions: list[str] = []
    """What the figures take on trust."""
    warnings: list[str]
    findings: list[Finding] = []
    """The job's notes on what it did, each with the choices that would change that."""
    baseline: Baseline | None = None
    """For a training job, the same learner with no fairness term."""
    frontier: list[FrontierPoint] | None = None
    """The accuracy and gap at each limit that the training method tried."""
    comparison: Comparison | None = None
    """The trained model against the one in use, if the job named a `champion_column`."""
    training: dict[str, Any] | None = None
    """What the training method chose or estimated."""
    model_privacy: ModelPrivacy | None = None
    """For a differentially private model, its guarantee and what its noise did to the groups."""

    @property
    def knows_favorable_decision(self) -> bool:
        """Whether it is known which decision people want. If not, one of them stands in."""
        return knows_favorable_decision(self.outcome, self.audited_column)

    @property
    def knows_favorable_label(self) -> bool:
        """Whether it is known which label people want. If not, one of them stands in."""
        return knows_favorable_label(self.outcome, self.audited_column)


def build_report(subject: Subject) -> Report:
    """Measure every section. One that does not apply to this subject is None."""
    target, predictions = subject.plan.target, subject.predictions
    evidence = subject.once(whole_evidence)
    verdict, judgement = subject.once(whole_verdict)
    return Report(
        **dict(subject.once(whole_breakdown)),
        kind="train" if subject.training else "audit",
        finding=lead_finding(subject),
        protected_columns=subject.once(list_protected_columns),
        outcome=predictions.outcome,
        audited_column=predictions.column,
        constraint=target.constraint,
        deserving_label="positive" if predictions.outcome.positive_is_favorable else "negative",
        performance=subject.once(overall_performance),
        one_class=evidence.one_class,
        worse_than_constant=evidence.worse_than_constant,
        by_attribute=by_attribute(subject),
        segments=subject.once(measure_segments),
        scores=summarise_scores(subject),
        drivers=list_drivers(subject),
        stand_in_explains=predictions.attribution.explained if predictions.attribution else None,
        naive_gaps=naive_gaps(subject),
        true_gaps=true_gaps(subject),
        lowest_impact_ratio=subject.view.grouped.lowest_ratio(),
        lowest_opposite_ratio=lowest_opposite_ratio(subject),
        verdict=verdict,
        judgement=judgement,
        unknown=unknown_rows(subject),
        disclosed=disclosed_groups(subject),
        categories=category_tables(subject),
        privacy=describe_privacy(subject),
        probabilities=summarise_probabilities(subject),
        sampling=describe_sampling(subject),
        run=describe_run(subject),
        assumptions=list_assumptions(subject),
        warnings=list_warnings(subject),
        findings=protected_column_notes(subject) + predictions.findings,
        baseline=measure_baseline(subject),
        frontier=measure_frontier(subject),
        comparison=compare_with_champion(subject),
        training=training_details(subject),
        model_privacy=explain_noise(subject),
    )
