import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from askless.synthetic import CLASSES, write_sample
from harness.browsing import HOSTILE, answer, button, open_link, press, sign_in, tab_to
from harness.embedded import ASKLESS, environment


def test_the_keyboard_alone_gets_from_a_file_to_the_first_task_and_back(page, system, tmp_path):
    write_sample(tmp_path, 150, 0)
    file = (tmp_path / "transactions.csv").rename(tmp_path / "Karten März.csv")
    sign_in(page, system)
    press(page, page.get_by_role("link", name="New project"))
    expect(page.locator("#class-count")).to_have_text(f"{len(CLASSES)} classes")

    def choose(field, path):
        tab_to(page, field)
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files(path)

    choose(page.locator("#file"), file)
    expect(page.locator("#file-state")).to_contain_text("150 transactions")
    tab_to(page, page.get_by_role("radio", name="None"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    choose(page.locator("[name=rule_file]"), tmp_path / "rules.csv")
    expect(page.locator("#rule-count")).to_contain_text("keywords")
    tab_to(page, page.get_by_label("Budget"))
    page.keyboard.type("50")
    expect(page.locator("#outlook")).to_contain_text("with 10 items and 10 of the budget")
    press(page, button(page, "Create and start"))

    expect(page.get_by_text("Who will label?")).to_be_visible()
    page.wait_for_load_state()
    press(page, button(page.locator("#next-step"), "Label it myself"))
    answer(page, "groc")
    expect(page.locator("#tally")).to_contain_text("all saved")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    press(page, page.get_by_role("link", name="Dashboard", exact=True))
    expect(page.locator("#spending")).to_contain_text("1 of a budget of 50")
    status = system.admin.project("Karten-März").status()
    assert [(a.name, a.expert, a.answers) for a in status.annotators] == [("me", True, 1)]
    assert [rules.name for rules in status.rule_systems] == ["rules"]


def test_a_file_that_is_unclear_is_put_right_in_the_page(page, system, tmp_path):
    quoted = HOSTILE.replace('"', '""')
    odd = (
        f'Date,<b>,Wert1,guess,unit\n01/02/2024,"{quoted}",-3.50,a,Park\n'
        "03/04/2024,Bakery,-4.00,b,Pool\n"
    )
    sign_in(page, system)
    page.goto(f"{system.url}/new")
    dropped = page.evaluate_handle(
        """text => {
            const data = new DataTransfer();
            data.items.add(new File([text], "odd.csv"));
            return data;
        }""",
        odd,
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    error = page.locator("#file-error")
    expect(error).to_contain_text("“Date order”")
    page.get_by_role("checkbox", name="<b>").check()
    page.get_by_label("Date order").select_option("dmy")
    page.locator("[data-option=amount]").select_option("Wert1")
    cells = page.locator("#preview tbody tr").first.locator("td")
    expect(cells).to_have_text(["2024-02-01", HOSTILE, "–", "-3.50"])
    page.locator("[data-option=flip_signs]").select_option("true")
    expect(cells.last).to_have_text("3.50")
    page.locator("#feature-columns").get_by_label("unit").check()
    expect(page.locator("#file-state")).to_contain_text("2 transactions")
    expect(page.locator("#feature-columns").get_by_label("unit")).to_be_checked()

    page.get_by_label("Type them").check()
    page.locator("[name=class_text]").fill("a\nb")
    page.get_by_label("A column of the file").check()
    page.locator("[name=rule_column]").select_option("guess")
    page.get_by_label("Stop at accuracy").fill("99.9")
    expect(page.locator("#outlook")).to_contain_text("could never show the target")
    button(page, "Create and start").click()
    expect(page.locator("#start-error")).to_contain_text("could never show the target")
    assert "odd" not in [project.name for project in system.admin.projects()]

    page.get_by_label("Stop at accuracy").fill("")
    button(page, "Create and start").click()
    expect(page.locator("#imports")).to_contain_text("2 items")

    (tmp_path / "more.csv").write_text("id,text,guess\n1,Florist,a\n")
    page.get_by_role("link", name="Add transactions").click()
    page.wait_for_load_state()
    page.set_input_files("#file", tmp_path / "more.csv")
    for outcome in ("1 item added.", "0 items added. 1 already known."):
        button(page, "Import").click()
        expect(page.locator("#imported")).to_have_text(outcome)


def test_what_goes_wrong_on_the_way_leaves_no_project_and_can_be_mended(page, system, tmp_path):
    (tmp_path / "twice.csv").write_text(
        "id,purpose,amount,payer,payee,branch\n"
        "1,Food,-12.50,Holder,Lipa Market,North\n1,Wages,900.00,Dub Works,Holder,South\n"
    )
    (table := tmp_path / "words.csv").write_text("keyword,class\nlipa,Nothing\n")
    sign_in(page, system)
    page.goto(f"{system.url}/new")
    page.set_input_files("#file", tmp_path / "twice.csv")
    page.get_by_label("Project name").fill("twice")
    page.get_by_label("Type them").check()
    page.locator("[name=class_text]").fill("Essen; Trinken\nLohn; Gehalt")
    expect(page.locator("#class-preview span")).to_have_text(["Essen; Trinken", "Lohn; Gehalt"])
    create, error = button(page, "Create and start"), page.locator("#start-error")
    create.click()
    expect(page.locator(".error", has_text="“Transaction id” set to “None”")).to_be_visible()
    expect(error).to_be_visible()
    assert "twice" not in [project.name for project in system.admin.projects()]

    def text_after(change):
        change()
        expect(page.locator("#file-state")).to_contain_text("2 transactions")
        return page.locator("#preview tbody td:nth-child(2)").all_inner_texts()

    texts = text_after(lambda: page.locator("[data-option=id]").select_option("none"))
    assert texts == ["Lipa Market Food", "Dub Works Wages"]
    branch = page.locator("#text-columns").get_by_label("branch")
    assert text_after(branch.check)[0].endswith("Lipa Market Food North")
    assert text_after(branch.uncheck) == texts

    page.get_by_label("A keyword table").check()
    page.set_input_files("[name=rule_file]", table)
    create.click()
    expect(error).to_contain_text("Nothing")
    table.write_text("keyword,class\nlipa,Essen; Trinken\n")
    create.click()
    expect(error).to_have_text("words.csv has changed since it was chosen. Choose it again.")

    page.get_by_label("A service").check()
    page.get_by_label("Address").fill("rules.example")
    create.click()
    expect(error).to_have_text("“Address”: it must look like https://HOST:PORT.")
    page.get_by_label("Address").fill(f"{system.url}/rules")
    page.get_by_label("Authorization header").fill("Bearer made-up")
    create.click()
    expect(page.locator("#imports")).to_contain_text("2 items")
    [rules] = system.admin.project("twice").get().rule_systems
    assert (rules.price, rules.spec["kind"], rules.spec["has_auth_secret"]) == (0.1, "http", True)


def test_a_link_works_once_and_leaves_the_address_bar(page, system):
    url = system.admin.sign_in_link(system.admin.own_key().id).url
    page.goto(f"{system.url}/log")
    open_link(page, url)
    assert page.url == f"{system.url}/log"
    assert page.evaluate("document.cookie") == ""
    page.goto(url)
    expect(page.get_by_role("alert")).to_contain_text("used already")
    assert "#" not in page.url
    page.get_by_role("link", name="I am signed in already").click()
    expect(page.get_by_role("heading", name="Projects")).to_be_visible()


@contextmanager
def askless_label(folder):
    """Yields what it prints, as far as its two links."""
    files = ["transactions.csv", "--classes", "classes.csv", "--rules", "rules.csv"]
    command = [*ASKLESS, "label", *files, "--budget", "40", "--port", "0"]
    env = environment(data=folder / "data")
    with subprocess.Popen(command, env=env, cwd=folder, stdout=subprocess.PIPE, text=True) as run:
        try:
            said = {}
            for line in run.stdout:
                caption, _, rest = line.strip().partition(": ")
                said[caption] = rest
                if caption == "Sign in":
                    break
            yield said
        finally:
            run.terminate()


def test_askless_label_resumes_and_both_its_links_work_in_one_browser(page, tmp_path):
    write_sample(tmp_path, 150, 0)
    dashboard = page.context.new_page()
    answered = []
    for run in (1, 2):
        with askless_label(tmp_path) as said:
            assert ("Resuming the project 'transactions'." in said) == (run == 2)
            open_link(page, said["Label here"])
            open_link(dashboard, said["Sign in"])
            answered.append(answer(page, "groc"))
            dashboard.get_by_role("link", name="transactions").click()
            expect(dashboard.locator("#spending")).to_contain_text(f"{run} of a budget of 40")
            expect(dashboard.locator("#imports")).to_contain_text("150 items")
    assert answered[0] != answered[1]
