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
    """Each route's status."""
    form = {"token": getattr(browser, "token", "") if token is None else token}
    file = {"file": sample_frame(20).write_csv().encode()}
    return {
        (path, name): browser.request(
            method,
            path.format(**ids),
            params={"job": [ids["job_id"]] * 2},
            **{"data": form, "files": file} if method == "POST" else {},
            **options,
        ).status_code
        for method, path, name in ROUTES
        if method in only
    }


def new_key(service, *options):
    return service.run("keys", "create", *options).stdout.strip()


def test_every_route_needs_a_sign_in_that_still_stands(service, ids):
    key = new_key(service)
    revoked, left = signed_in(service.url, key), signed_in(service.url, KEY)
    copied = httpx.Client(base_url=service.url, cookies=dict(left.cookies))
    service.run("keys", "revoke", key)
    left.post("/console/sign-out", data={"token": left.token})
    for browser in (httpx.Client(base_url=service.url), revoked, copied):
        assert set(walk(browser, ids).values()) == {401}
    assert httpx.post(f"{service.url}/sign-in", data={"key": key}).status_code == 401
    assert signed_in(service.url, KEY).get("/v1/jobs").status_code == 401


def test_another_projects_ids_are_not_found(service, ids):
    statuses = walk(signed_in(service.url, new_key(service, "--project", "elsewhere")), ids)
    with_ids = {
        route: own for route, own in statuses.items() if "{" in route[0] or "compare" in route
    }
    # A form with nothing in it may be refused before its id is looked at.
    assert {name for (_, name), own in with_ids.items() if own != 404} <= {"start_audit"}
    assert with_ids["/console/datasets/{dataset_id}/audit", "start_audit"] in (404, 422)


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
    statuses = walk(signed_in(service.url, new_key(service, "--role", role)), ids)
    assert {name for (_, name), own in statuses.items() if own < 400} == set(allowed.split())
    assert {own for own in statuses.values() if own >= 400} == {403}


def test_a_form_from_another_site_is_refused(service, ids):
    browser, other = signed_in(service.url, KEY), signed_in(service.url, KEY)
    assert max(walk(browser, ids, only=["GET"]).values()) < 400
    for options in (
        {"token": ""},
        {"token": other.token},
        {"headers": {"Origin": "http://other.example"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
    ):
        assert set(walk(browser, ids, only=["POST"], **options).values()) == {403}
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert browser.post("/sign-in", data={"key": KEY}, headers=foreign).status_code == 403
