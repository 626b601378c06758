"""Walk the console's routes: with no key, with another project's, and with each role."""

import re

import httpx
import pytest

from app.console.routes import ROUTERS
from tests.support.service import KEY, sample_frame

ROUTES = [
    (method, route.path, route.name)
    for router in ROUTERS[1:]
    for route in router.routes
    for method in route.methods
    if route.name != "sign_out"
]


def signed_in(url, key):
    browser = httpx.Client(base_url=url, timeout=60)
    assert browser.post("/sign-in", data={"key": key}).status_code == 303
    page = browser.get("/", follow_redirects=True).text
    browser.token = re.search(r'name="token" value="(\w+)"', page)[1]
    return browser


def walk(browser, ids, token=None, only=("GET", "POST"), **options):
    """Each route's answer."""
    form = {"token": getattr(browser, "token", "") if token is None else token}
    file = {"file": sample_frame(20).write_csv().encode()}
    return {
        (path, name): browser.request(
            method,
            path.format(**ids),
            params={"job": [ids["job_id"]] * 2},
            **{"data": form, "files": file} if method == "POST" else {},
            **options,
        )
        for method, path, name in ROUTES
        if method in only
    }


def assert_refused(answers, status, cause):
    assert answers
    for answer in answers:
        assert (answer.status_code, cause in answer.text) == (status, True), answer.request


def test_every_route_needs_a_sign_in_that_still_stands(service, ids):
    key = service.new_key()
    revoked, left = signed_in(service.url, key), signed_in(service.url, KEY)
    copied = httpx.Client(base_url=service.url, cookies=dict(left.cookies))
    service.run("keys", "revoke", key)
    left.post("/console/sign-out", data={"token": left.token})
    for browser in (httpx.Client(base_url=service.url), revoked, copied):
        assert_refused(walk(browser, ids).values(), 401, "Sign in to go on")
    again = httpx.post(f"{service.url}/sign-in", data={"key": key})
    assert_refused([again], 401, "unknown or revoked")
    assert_refused([signed_in(service.url, KEY).get("/v1/jobs")], 401, "Send an API key")


def test_another_projects_ids_are_not_found(service, ids):
    outsider = signed_in(service.url, service.new_key("elsewhere"))
    answers = walk(outsider, ids)
    # An empty form is refused before its id is looked at, so this one is filled in.
    audit = "/console/datasets/{dataset_id}/audit"
    form = {"token": outsider.token, "source": "column:vendor_score", "threshold": 660}
    answers[audit, "start_audit"] = outsider.post(audit.format(**ids), data=form)
    with_ids = [
        answer for (path, name), answer in answers.items() if "{" in path or name == "compare"
    ]
    assert_refused(with_ids, 404, "in this project")


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("predict", "score_form score_one score_file"),
        (
            "read",
            "list_datasets show_dataset follow_dataset list_jobs compare show_job follow_job "
            "read_report_page read_report_table list_monitors show_monitor read_monitor_page",
        ),
    ],
)
def test_each_role_has_only_its_own_pages(service, ids, role, allowed):
    answers = walk(signed_in(service.url, service.new_key(role=role)), ids)
    refused = {route: answer for route, answer in answers.items() if answer.is_error}
    assert {name for _, name in answers.keys() - refused.keys()} == set(allowed.split())
    assert_refused(refused.values(), 403, f"This key has the role {role}")


def test_a_form_from_another_site_is_refused(service, ids):
    browser, other = signed_in(service.url, KEY), signed_in(service.url, KEY)
    assert max(answer.status_code for answer in walk(browser, ids, only=["GET"]).values()) < 400
    for options, cause in (
        ({"token": ""}, "out of date"),
        ({"token": other.token}, "out of date"),
        ({"headers": {"Origin": "http://other.example"}}, "came from another site"),
        ({"headers": {"Sec-Fetch-Site": "same-site"}}, "came from another site"),
    ):
        assert_refused(walk(browser, ids, only=["POST"], **options).values(), 403, cause)
    foreign = browser.post("/sign-in", data={"key": KEY}, headers={"Sec-Fetch-Site": "cross-site"})
    assert_refused([foreign], 403, "came from another site")
