"""A person at the console, in Chromium."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

WIDE, NARROW = {"width": 1100, "height": 800}, {"width": 360, "height": 740}


class Person:
    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._note_blocked)
        page.on("request", self._note_outside)
        page.on(
            "dialog", lambda own: own.accept() if own.type == "confirm" else self.faults.append(own)
        )

    def _note_blocked(self, message):
        self.faults += [message.text] * ("Content Security Policy" in message.text)

    def _note_outside(self, request):
        self.faults += [request.url] * (not request.url.startswith((self.url, "data:", "blob:")))

    def sign_in(self, key):
        self.page.goto(self.url)
        self.look("sign in")
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")
        self.page.get_by_role("button", name="Sign out").wait_for()

    def press(self, name, exact=True):
        """A link or a button, by the keyboard."""
        own = (self.page.get_by_role(role, name=name, exact=exact) for role in ("link", "button"))
        next(own).or_(next(own)).first.press("Enter")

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

    def look(self, name):
        """It has no serious fault of accessibility, fits a phone, and took no text as markup."""
        self.page.wait_for_load_state()
        for size in (NARROW, WIDE):
            self.page.set_viewport_size(size)
            violations = Axe().run(self.page).response["violations"]
            serious = [own for own in violations if own["impact"] in ("serious", "critical")]
            assert [(own["id"], own["nodes"][0]["html"]) for own in serious] == [], name
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
        assert self.page.locator("img").count() == 0, name
        assert self.faults == [], name


@contextmanager
def at_the_console(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield Person(browser.new_page(viewport=WIDE), url)
