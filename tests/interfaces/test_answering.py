"""Questions are answered from the client, the command line and the console."""

import json
import os
import pickle
import subprocess

import polars as pl
import pytest

import fairsp
from tests.support.browser import at_the_console
from tests.support.service import FAIRSP, KEY, sample_frame
from tests.support.unclear import admissions, scores_with_a_code

COUNT = """n <img src=x onerror=alert(1)> it's "$(touch made)" `touch made`"""
"""A column's name that a page or a shell could take for code."""
PEOPLE = admissions()["Freq"].sum()
FIELDS = {"mode": "clean", "sensitive": "sex"}
LOANS = FIELDS | {"label": "repaid", "favorable_label": "yes"}


def test_the_client_raises_questions_whose_choices_can_be_passed_back(service):
    client = fairsp.Client(service.url, KEY)
    with pytest.raises(fairsp.FailedError) as raised:
        client.upload(admissions(), **FIELDS)
    (question,) = raised.value.questions
    assert question.code == "looks_like_counts"
    assert question in client.inspect(admissions(), **FIELDS).findings
    assert pickle.loads(pickle.dumps(raised.value)).questions == [question]
    data = client.upload(admissions(), **FIELDS, **question.choices[0].fields)
    assert data.people == PEOPLE
    assert client.inspect(admissions(), like=data).findings == data.findings

    loans = client.upload(scores_with_a_code(), **LOANS)
    audit = {"prediction_column": "score", "threshold": 660}
    with pytest.raises(fairsp.QuestionsError) as raised:
        client.audit(loans, **audit)
    for choice in raised.value.questions[0].choices:
        assert client.audit(loans, **audit, **choice.fields).status == "succeeded"


def monitor_of_scores(api):
    """A monitor of scores that had no code for "no score" when it began."""
    loans = api.dataset(scores_with_a_code().filter(pl.col("score") < 9_999), **LOANS)
    return api.monitor(api.job(loans, "audits", prediction_column="score", threshold=660))


def test_a_batch_shows_its_question_and_the_answer_replaces_it(each_service, tmp_path):
    monitor = monitor_of_scores(each_service.api)
    scores_with_a_code().write_csv(tmp_path / "may.csv")
    command = f"fairsp monitor add may.csv --monitor {monitor['id']}"
    stopped = in_a_shell(each_service, tmp_path, command)
    assert first_options(stopped.stderr) == "    --no-score-values 9999"
    (batch,) = each_service.api.watched(monitor)["unfinished"]
    assert [finding["code"] for finding in batch["findings"]] == ["may_mean_no_score"]

    answered = in_a_shell(each_service, tmp_path, f"{command} --no-score-values 9999")
    assert answered.returncode == 0, answered.stderr
    after = each_service.api.watched(monitor)
    assert (after["unfinished"], [batch["error"] for batch in after["batches"]]) == ([], [None])


def in_a_shell(service, folder, command):
    settings = {"FAIRSP_URL": service.url, "PATH": f"{FAIRSP.parent}:{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=service.environment | settings,
        capture_output=True,
        text=True,
    )


def first_options(printed):
    return next(line for line in printed.splitlines() if line.startswith("    --"))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("audit counts.csv --mode clean --sensitive sex --label admitted", f"{PEOPLE:,}"),
        ("randomize counts.csv out.csv --sensitive sex --epsilon 1", "count_column=n <img"),
        (
            "audit loans.csv --mode clean --sensitive sex --label repaid --favorable-label yes "
            "--prediction-column score --threshold 660",
            "Impact ratio",
        ),
    ],
    ids=["upload", "randomize", "audit"],
)
def test_printed_options_can_be_pasted_into_a_shell(service, tmp_path, command, shown):
    admissions(COUNT).write_csv(tmp_path / "counts.csv")
    scores_with_a_code().write_csv(tmp_path / "loans.csv")
    stopped = in_a_shell(service, tmp_path, f"fairsp {command}")
    assert (stopped.returncode, stopped.stdout) == (1, "")
    answered = in_a_shell(service, tmp_path, f"fairsp {command} {first_options(stopped.stderr)}")
    assert answered.returncode == 0, answered.stderr
    assert shown in answered.stdout
    assert not (tmp_path / "made").exists()


def test_inspect_prints_columns_and_questions_and_json_has_a_stopped_commands(service, tmp_path):
    file = tmp_path / "counts.csv"
    admissions().write_csv(file)
    printed = service.run("inspect", file, "--sensitive", "sex")
    assert (printed.returncode, "faculty" in printed.stdout) == (0, True), printed.stderr
    assert first_options(printed.stdout) == "    --count-column Freq"
    stopped = service.run("train", file, "--mode", "clean", "--sensitive", "sex", "--json")
    assert "looks_like_counts" in [
        found["code"] for found in json.loads(stopped.stdout)["findings"]
    ]


def answer(person, index=0):
    """Pick one of the choices of the newest question."""
    person.page.locator(".question").last.get_by_role("radio").nth(index).check()


def test_an_analyst_answers_on_the_form_and_loses_nothing(service, tmp_path):
    api = service.new_project("analyst")
    admissions(COUNT).write_csv(tmp_path / "counts.csv")
    loans = api.dataset(scores_with_a_code(), **LOANS, name="Loans")
    with at_the_console(service.url) as person:
        person.sign_in(api.headers["Authorization"].split()[1])
        person.press("Upload a file")
        person.sees("Nothing of it is kept")
        person.page.get_by_label("File").first.set_input_files(tmp_path / "counts.csv")
        groups = person.page.get_by_role("group", name="Which columns hold the attribute")
        groups.get_by_label("sex").check()
        person.page.get_by_label("These are true values, and we may keep them").check()
        person.press("Upload")
        person.sees("must ask before it goes on")
        person.choose("Which column says what really happened?", "admitted")
        assert person.page.locator(".question").count() == 0  # It was about other fields.
        person.choose("Which of its values would a person want", "yes")
        person.press("Upload")
        person.sees("must ask before it goes on")
        person.look("upload's question")
        answer(person)
        person.fill("A name for this dataset", "Admissions")
        person.press("Upload")
        person.sees(f"of {PEOPLE:,} people")

        person.press("Audit a model")
        person.choose(
            "Where are the model's", "The outcome admitted: the decisions that were really made"
        )
        person.press("Start the audit")
        person.sees("Not met")

        person.page.goto(f"{service.url}/console/datasets/{loans['id']}/audit")
        person.choose("Where are the model's", "The column score")
        person.fill("where are they cut", 660)
        person.choose("Which scores would a person want?", "High ones, as with a credit score")
        person.press("Start the audit")
        person.sees("must ask before it goes on")  # On the form, or on a slow job's page.
        answer(person)
        person.page.locator(".submit button").press("Enter")
        person.sees("95% interval")
    assert [data["name"] for data in api.get("/v1/datasets").json()["items"]] == [
        "Admissions",
        "Loans",
    ]
    request = api.get("/v1/jobs/latest").json()["request"]
    assert (request["favorable_prediction"], request["no_score_values"]) == ("high", [9_999])


def test_work_that_stopped_after_its_form_was_left_is_answered_on_its_page(service, tmp_path):
    api = service.new_project("returning")
    admissions(COUNT).write_csv(tmp_path / "counts.csv")
    upload = api.ended(api.upload(tmp_path / "counts.csv", **FIELDS, name="Kept"), "datasets")
    loans = api.dataset(scores_with_a_code(), **LOANS)
    audit = api.ended(api.submit(loans, "audits", prediction_column="score", threshold=660))
    monitor = monitor_of_scores(api)
    api.add_batch(monitor, scores_with_a_code(), "May", "2024-05-31")
    with at_the_console(service.url) as person:
        person.sign_in(api.headers["Authorization"].split()[1])
        person.page.goto(f"{service.url}/console/datasets/{upload['id']}")
        answer(person)
        person.page.get_by_label("The same file").set_input_files(tmp_path / "counts.csv")
        person.look("stopped upload")
        person.press("Upload again")
        person.sees(f"of {PEOPLE:,} people")
        person.sees("Kept")

        person.page.goto(f"{service.url}/console/jobs/{audit['id']}")
        answer(person)
        person.look("stopped audit")
        person.press("Start again")
        person.sees("95% interval")

        person.page.goto(f"{service.url}/console/monitors/{monitor['id']}")
        person.press("Answer")
        person.sees("must ask before it goes on")
        answer(person)
        person.press("Start again")
        person.sees("Against the limit")
    (batch,) = api.watched(monitor)["batches"]
    assert (batch["name"], batch["date"], batch["error"]) == ("May", "2024-05-31", None)
    for kind in ("datasets", "jobs"):
        assert api.get(f"/v1/{kind}?status=failed").json()["items"] == []


def test_a_note_is_undone_from_its_datasets_page_and_from_its_report(service, tmp_path):
    api = service.new_project("second thoughts")
    sample_frame(1_500).write_csv(tmp_path / "loans.csv")
    dataset = api.dataset(tmp_path / "loans.csv", **FIELDS, label="approved")
    (note,) = [note for note in dataset["findings"] if note["columns"] == ["applicant_id"]]
    job = api.job(dataset, method="remove_s", steps=20)
    with at_the_console(service.url, checks_accessibility=False) as person:
        person.sign_in(api.headers["Authorization"].split()[1])
        person.page.goto(f"{service.url}/console/jobs/{job['id']}")
        person.page.get_by_text("Start again with a change").click()
        person.page.get_by_label("Train without").check()
        person.look("report's note")
        person.press("Start again")
        person.page.wait_for_url(lambda url: job["id"] not in url)
        assert api.get("/v1/jobs/latest").json()["request"]["drop_features"] == ["age"]

        person.page.goto(f"{service.url}/console/datasets/{dataset['id']}")
        person.page.get_by_text("Change how the file was read").click()
        person.page.get_by_label(note["choices"][0]["label"]).check()
        person.page.get_by_label("The same file").set_input_files(tmp_path / "loans.csv")
        person.look("dataset's note")
        person.press("Upload again")
        person.page.wait_for_url(lambda url: dataset["id"] not in url)
    newer, older = api.get("/v1/datasets").json()["items"]
    assert (note in api.ended(newer, "datasets")["findings"], older) == (False, dataset)
