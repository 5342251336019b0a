"""Headless Chromium, and the few moves that every journey makes."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

# The headless shell opens a page with a third of the whole browser's work.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, _PROGRAMS)), None)
HOSTILE = """<img src=x onerror="document.title='hit'"></script><b>&amp; {{7*7}}"""

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def open_link(page, url):
    page.goto(url)
    button(page, "Continue").click()
    expect(page.locator("#sign-out")).to_be_visible()
    page.wait_for_load_state()


def sign_in(page, system, key_id=None):
    """As the admin, unless a key is named."""
    open_link(page, system.admin.sign_in_link(key_id or system.admin.own_key().id).url)


def open_dashboard(page, project, section=""):
    sign_in(page, project.system)
    page.goto(f"{project.system.url}/projects/{project.name}/{section}".rstrip("/"))


def open_section(page, name):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=name).click()
    expect(page.locator("[aria-current]")).to_have_text(name)
    page.wait_for_load_state()


def fill_in(page, command, verb, fields=None):
    """Press a command's button, fill in its dialog by how its labels begin, and send it."""
    expect(button(page, command).first).to_be_visible()
    page.wait_for_load_state()  # Until its script has run, a button does nothing.
    button(page, command).first.click()
    dialog = page.locator("dialog[open]").last
    for label, value in (fields or {}).items():
        field = dialog.get_by_label(re.compile(rf"^\s*{re.escape(label)}"))
        if isinstance(value, bool):
            field.set_checked(value)
        elif isinstance(value, Path):
            field.set_input_files(value)
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)
    button(dialog, verb).click()
    return dialog.locator(".error")


def faults_of_access(page):
    """What axe finds wrong with the page as it stands."""
    from axe_playwright_python.sync_playwright import Axe  # Benchmarks do without it.

    found = Axe().run(page).response["violations"]
    return [(page.url, one["id"], [node["html"] for node in one["nodes"][:3]]) for one in found]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shown_id(page):
    """The id of the item whose task is shown, once one is."""
    expect(page.locator("#task")).to_be_visible()
    return page.locator("#fields div", has_text="Id").locator("dd").inner_text()


def answer(page, typed):
    item_id = shown_id(page)
    page.keyboard.type(typed)
    page.keyboard.press("Enter")
    return item_id


def tab_to(page, target):
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"The Tab key does not reach {target}.")


def press(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")
