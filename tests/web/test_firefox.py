"""The main journey in Firefox, which Playwright cannot drive unless it is its own build."""

from importlib.resources import files

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from askless.synthetic import write_sample
from harness.servers import program

AXE = (files("axe_playwright_python") / "axe.min.js").read_text(encoding="utf-8")


class Firefox(webdriver.Firefox):
    def shown(self, selector, text=""):
        """The first such element that is shown and holds the text, once there is one."""

        def find(_):
            found = self.find_elements("css selector", selector)
            return next((one for one in found if text in one.text and one.is_displayed()), None)

        wait = WebDriverWait(self, 60, 0.05, [StaleElementReferenceException])
        return wait.until(find, f"No {selector} with {text!r} at {self.current_url}")

    def click(self, text, within="body"):
        self.shown(f"{within} :is(a, button)", text)
        WebDriverWait(self, 60, 0.05, [StaleElementReferenceException]).until(
            lambda _: (
                self.execute_script("return document.readyState") == "complete"
                and not self.shown(f"{within} :is(a, button)", text).click()
            )
        )

    def type(self, *keys):
        self.switch_to.active_element.send_keys(*keys)

    def check_access(self):
        found = self.execute_script(f"{AXE}; return axe.run().then(run => run.violations)")
        assert not [(one["id"], one["nodes"][0]["html"]) for one in found], self.current_url


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox")
    options.add_argument("-headless")
    with Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as running:
        running.set_window_size(1280, 900)
        yield running


@pytest.mark.slow
def test_from_a_link_to_a_labelled_and_managed_project(firefox, system, tmp_path):
    write_sample(tmp_path, 100, 0)
    file = (tmp_path / "transactions.csv").rename(tmp_path / "firefox.csv")
    firefox.get(system.admin.sign_in_link(system.admin.own_key().id).url)
    firefox.shown("#whose-link", "as admin")
    firefox.check_access()
    firefox.click("Continue")
    firefox.click("New project")
    firefox.shown("#class-count", "classes")
    firefox.find_element("id", "file").send_keys(str(file))
    firefox.shown("#file-state", "100 transactions")
    firefox.check_access()
    firefox.click("Create and start")
    firefox.click("Label it myself", "#next-step")

    firefox.shown("#task")
    firefox.type("groc", Keys.ENTER)
    firefox.type(Keys.ARROW_RIGHT)
    firefox.shown("#tally", "2 tasks done, all saved")
    firefox.type(Keys.ARROW_LEFT)
    firefox.shown("#tally", "1 task done, all saved")
    firefox.check_access()

    firefox.click("Dashboard", "nav")
    firefox.shown("#spending", "1 answer at 1")
    firefox.click("Classes", ".tabs")
    firefox.click("Add a class")
    firefox.shown("#add-class")
    firefox.type("Pets", Keys.ENTER)
    firefox.shown("#done", "Added Pets.")
    firefox.click("Items", ".tabs")
    firefox.click("Search")
    firefox.click("", "#found")
    firefox.shown("#why")
    firefox.check_access()
    firefox.type("pets", Keys.ENTER)
    firefox.shown("#search-state", "Corrected to Pets.")
    firefox.click("Sign out")
    firefox.shown("h1", "Sign in")
    assert [charge.label for charge in system.admin.project("firefox").ledger()] == ["Groceries"]
