"""A person at the console, in Chromium."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

WIDE, NARROW = {"width": 1100, "height": 800}, {"width": 360, "height": 740}
_NOTE_BLOCKED = """
addEventListener("securitypolicyviolation", (event) =>
  noteFault(`${event.violatedDirective} blocked ${event.blockedURI}`));
"""


class Person:
    def __init__(self, page, url, checks_accessibility):
        self.page, self.url, self.faults = page, url, []
        self._checks_accessibility = checks_accessibility
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.expose_function("noteFault", lambda fault: self.faults.append(fault))
        page.add_init_script(_NOTE_BLOCKED)
        page.on("request", self._note_outside)
        page.on("dialog", self._answer_dialog)

    def _answer_dialog(self, dialog):
        if dialog.type == "confirm":
            dialog.accept()
        else:
            self.faults.append(dialog)

    def _note_outside(self, request):
        if not request.url.startswith((self.url, "data:", "blob:")):
            self.faults.append(request.url)

    def sign_in(self, key):
        self.page.goto(self.url)
        self.look("sign in")
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")
        self.page.get_by_role("button", name="Sign out").wait_for()

    def press(self, name, exact=True):
        """A link or a button, by the keyboard."""
        link = self.page.get_by_role("link", name=name, exact=exact)
        button = self.page.get_by_role("button", name=name, exact=exact)
        link.or_(button).first.press("Enter")

    def choose(self, label, option):
        self.page.get_by_label(label).locator("visible=true").select_option(label=option)

    def fill(self, label, text):
        self.page.get_by_label(label).locator("visible=true").fill(str(text))

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)
        self.page.wait_for_load_state()

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value.path().read_text()

    def _serious_violations(self):
        return [
            (violation["id"], violation["nodes"][0]["html"])
            for violation in Axe().run(self.page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]

    def look(self, name):
        """It has no serious fault of accessibility, fits a phone, and took no text as markup."""
        self.page.wait_for_load_state()
        for size in (NARROW, WIDE):
            self.page.set_viewport_size(size)
            if self._checks_accessibility:
                assert self._serious_violations() == [], name
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
        assert self.page.locator("img").count() == 0, name
        assert self.faults == [], name


@contextmanager
def at_the_console(url, checks_accessibility=True):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield Person(browser.new_page(viewport=WIDE), url, checks_accessibility)
