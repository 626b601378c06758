"""The console in a browser. Nobody types an id, and every name holds markup."""

import polars as pl

from tests.support.browser import at_the_console
from tests.support.service import Api, sample_frame

MARKUP = """<img src=x onerror=alert(1)>"'"""
SEX, SCORE, REGION = (f"{name} {MARKUP}" for name in ("sex", "score", "region"))


def loans(folder, name, rows):
    table = sample_frame(rows).with_columns(pl.col("sex", "region") + MARKUP)
    table = table.rename({"sex": SEX, "vendor_score": SCORE, "region": REGION})
    table.write_csv(folder / name)
    return folder / name


def upload(person, file):
    person.press("Upload a file")
    person.sees("Nothing of it is kept")
    person.page.get_by_label("File").first.set_input_files(file)
    person.sees("20,000 rows and 11 columns")
    groups = person.page.get_by_role("group", name="Which columns hold the attribute")
    person.page.get_by_label("These are true values, and we may keep them").check()
    person.choose("Which column says what really happened?", "approved")
    person.choose("Which of its values would a person want", "yes")
    person.page.get_by_role("group", name="Which columns come from").get_by_label(SCORE).check()
    groups.get_by_label("income").check()
    person.press("Upload")
    person.sees("cut into bands?")  # The question loses nothing.
    groups.get_by_label("income").uncheck()
    groups.get_by_label(SEX).check()
    person.look("upload")
    person.press("Upload")
    person.sees("What was understood")


def test_a_new_user_goes_from_sign_in_to_a_report_and_a_comparison(each_service, tmp_path):
    key = each_service.new_key("new user")
    api = Api(each_service.url, key)
    # The check of accessibility is slow, and a page's markup is the same on either database.
    with at_the_console(each_service.url, checks_accessibility=not each_service.postgres) as person:
        person.sign_in(key)
        person.look("no reports")
        upload(person, loans(tmp_path, "<i>loans.csv", 20_000))
        person.sees("applicant_id")
        person.look("dataset")
        assert len(api.get("/v1/datasets").json()["items"]) == 1
        assert not each_service.stored_files("uploads")

        person.press("Audit a model")
        person.fill("where are they cut", 660)
        person.fill("A title", f"Audit {MARKUP}")
        person.look("audit")
        person.press("Start the audit")
        person.sees("Not met")
        person.look("report")
        assert "95% interval" in person.download("Download")
        assert person.download("CSV").startswith("group,")

        person.press("Datasets")
        person.sees("Try made-up data")
        person.look("datasets")
        person.press("<i>loans.csv")
        person.press("Search for a fairer model")
        person.fill("where are they cut", 660)
        person.page.get_by_label("An impact ratio").check()
        person.look("search")
        person.press("Start the search")
        person.sees("The alternative is fairer")
        person.look("alternative")

        person.press("Score applicants")
        person.sees("One applicant")
        person.fill("income", "$21,000")
        person.choose(REGION, f"north{MARKUP}")
        person.press("Score")
        person.sees("Reasons")
        person.page.get_by_label("File").first.set_input_files(loans(tmp_path, "new.csv", 30))
        assert len(person.download("Score the file").splitlines()) == 31
        person.look("score")

        person.press("Reports")
        person.sees("Compare the two ticked")
        for box in person.page.get_by_role("checkbox").all():
            box.press("Space")
        person.look("reports")
        person.press("Compare the two ticked")
        person.sees("Each group's impact ratio")
        person.look("comparison")

        person.press(f"Audit {MARKUP}")
        person.press("Monitor")
        person.sees("Each batch that you add")
        person.look("new monitor")
        person.press("Start monitoring")
        person.sees("No batch has been measured")
        person.page.get_by_label("File").first.set_input_files(loans(tmp_path, "may.csv", 5_000))
        person.fill("Its name", f"May {MARKUP}")
        person.press("Add the batch")
        person.sees("This monitor is in alarm")
        person.look("monitor")
        person.press("Acknowledge")
        person.sees("acknowledged")
        person.press("Withdraw")
        person.sees("No batch has been measured")
        person.press("Monitors")
        person.sees("No alarm")
        person.look("monitors")

        person.press("Plan a study")
        person.sees("Give one of these")
        person.press("Work it out")
        person.sees("about 4.0 points wide")
        person.look("plan")

        person.press("Datasets")
        person.press("<i>loans.csv")
        person.sees("What was understood")
        person.press("Erase")
        person.sees("Try made-up data")
        assert [dataset["file_name"] for dataset in api.get("/v1/datasets").json()["items"]] == [
            "may.csv"
        ]
        person.press("Sign out")
        person.sees("API key")


def test_a_job_is_followed_and_cancelled(service):
    api = service.new_project("impatient")
    job = api.submit(api.sample(2_000), steps=100_000, name="Slow").json()
    with at_the_console(service.url) as person:
        person.sign_in(api.headers["Authorization"].split()[1])
        person.press("Slow")
        person.sees("Adversarial training")
        person.look("progress")
        person.press("Cancel")
        person.sees("This job was cancelled")
    assert api.read(job)["status"] == "cancelled"
