import polars as pl
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program
from tests.support.tables import biased


def execute(page, operation, prepare=lambda block: None, waits=True):
    block = page.locator(f"[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    if waits:
        block.locator("tr[data-param-name=wait] input").fill("60")
    prepare(block)
    with page.expect_response(lambda response: "/v1/" in response.url, timeout=90_000) as answered:
        block.get_by_role("button", name="Execute").click()
    return answered.value.json()


def test_a_person_goes_from_swagger_ui_to_the_report(service, tmp_path):
    key = service.new_key("browser")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        errors, requests = [], []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))

        page.goto(f"{service.url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(key)
        page.locator(".auth-container button.authorize").click()
        page.get_by_role("button", name="Close", exact=True).last.click()

        page.reload()  # It keeps the key.

        def fill_in(block):
            block.locator("input[type=file]").set_input_files(file)
            block.locator("tr[data-property-name=mode] select").select_option("clean")
            block.locator("tr[data-property-name=label] input[type=text]").fill("y")
            block.locator("tr[data-property-name=sensitive] button").click()
            block.locator("tr[data-property-name=sensitive] input[type=text]").fill("group")
            block.locator("tr[data-property-name=count_column] input[type=text]").fill("none")
            block.locator("tr[data-property-name=missing_values] input[type=text]").fill(codes)
            block.locator("tr[data-property-name=numeric] button").click()
            block.locator("tr[data-property-name=numeric] input[type=text]").fill("grade")

        file = tmp_path / "people.csv"
        biased(500).with_columns(grade=pl.int_range(pl.len()) % 7).write_csv(file)
        codes = '{"grade": [0]}'
        dataset = execute(page, "create_dataset", fill_in)
        assert (dataset.get("status"), dataset.get("file_name")) == ("ready", "people.csv"), dataset
        inspection = execute(page, "inspect_table", fill_in, waits=False)
        assert inspection.get("columns") == dataset["columns"], inspection
        assert execute(page, "add_sample")["status"] == "ready"
        job = execute(page, "create_job")
        assert job.get("status") == "succeeded", job

        assert execute(page, "read_job")["id"] == job["id"]

        page.goto(job["report_url"])
        expect(page.locator(".finding")).to_contain_text("95% interval")
        expect(page.locator("svg.interval circle").first).to_be_visible()
        assert errors == []
        assert [
            url for url in requests if not url.startswith((service.url, "data:", "blob:"))
        ] == []
