"""What release 0.1.0 stored opens whole, on SQLite and Postgres."""

import polars as pl

from tests.released.homes import EveryRelease, assert_holds, run_again
from tests.support.service import problem

RELEASE = "0.1.0"
FIGURES = (
    *("gaps", "naive_gaps", "true_gaps", "groups", "by_attribute"),
    *("lowest_impact_ratio", "performance", "unknown", "disclosed"),
)


class TestHome(EveryRelease):
    MODELS = {"network", "vanilla", "trees", "linear", "kernel"}

    def test_the_models_give_no_probabilities_or_reasons(self, home):
        api, old = home
        table = pl.DataFrame(old["rows"])
        for name in sorted(self.MODELS):
            job = old["jobs"][name]
            from_rows = pl.DataFrame(api.predict(job, old["rows"]).json()["predictions"])
            from_file = pl.read_csv(api.predict_file(job, table).content)
            assert set(from_rows["probability"]) == set(from_file["probability"]) == {None}
            assert "retrained" in problem(api.predict_file(job, table, reasons=4), 409)

    def test_audits_of_the_old_rows_give_the_same_figures(self, home):
        api, old = home
        for name in ("audit of clean", "audit of randomized", "audit of simulate"):
            figures = {part: old["reports"][name][part] for part in FIGURES}
            assert_holds(run_again(api, old["jobs"][name]), figures, name)

    def test_an_audit_that_was_wrong_is_asked_about_and_keeps_its_rates(self, home):
        """Its positive label is "no", and its high scores mean "yes". It also waited in a queue."""
        api, old = home
        assert "higher_score_means" in api.ended(old["waiting_job"])["error"]
        again = run_again(api, old["jobs"]["audit of raw"], higher_score_means="no")
        before = old["reports"]["audit of raw"]
        assert_holds(again, {part: before[part] for part in ("groups", "performance", "disclosed")})

    def test_an_old_model_is_audited_on_old_rows_that_hold_its_inputs(self, home):
        api, old = home
        model = {"job_id": old["jobs"]["trees"]["id"]}
        assert api.audited(old["datasets"]["simulate"], **model)["performance"]["accuracy"] > 0.7
        merged = api.ended(api.submit(old["datasets"]["clean"], "audits", **model))
        assert "only its merged groups" in merged["error"]
