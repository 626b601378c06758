"""Run an audit: get a prediction for every row of a dataset, and report on them."""

from dataclasses import replace

import numpy as np

from core.datasets.dataset import Dataset
from core.fairness.target import NO_LABEL
from core.jobs.audit.plan import AuditPlan
from core.jobs.correction import with_correction
from core.predictions.predictor import ModelLoader, open_predictor
from core.report.measured import MeasuredRows
from core.report.report import Report, build_report
from core.report.subject import Subject


def audit(dataset: Dataset, plan: AuditPlan, load_model: ModelLoader) -> Report:
    """Return the report on the plan's source of predictions, over all of the dataset's rows."""
    return build_report(audit_subject(dataset, plan, load_model))


def audit_subject(dataset: Dataset, plan: AuditPlan, load_model: ModelLoader) -> Subject:
    """Return what the audit's report is about: the rows, and the predictions for them.

    If the rows have estimated probabilities of each group, their bias is corrected here. If the
    plan asks for *drivers*, each feature's part in the scores is worked out too.
    """
    predictor = open_predictor(plan.source, load_model)
    predictions = predictor.predict(dataset)
    if predictions.are_the_label:  # No figure may compare the label with itself.
        dataset = replace(dataset, labels=np.full_like(dataset.labels, NO_LABEL))
    measured = with_correction(MeasuredRows.of(dataset, plan.report), [predictions])
    if plan.report.options.drivers:
        membership = measured.membership(predictions)
        predictions = predictor.explain(dataset, predictions, membership)
    return Subject(plan.report, measured, predictions)
