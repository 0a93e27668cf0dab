import base64

import numpy as np
import pytest
from playwright.sync_api import Error, expect

from tests.support.api import ok, problem
from tests.support.needs import ROOT
from tests.support.sounds import SILENCE, VOICES, enrolment, probe, samples, spoken

MARKUP = '<img src=x onerror="document.title=1">/ü?#%2F &amp;'


@pytest.fixture
def console(page, api):
    """Signs in, and returns a function that opens one of the pages."""
    page.goto(f"{api.url}/console")
    page.get_by_label("Admin key").fill(f" {api.key} ")
    press(page, "Sign in")

    def open_page(name):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    return open_page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def result(page):
    return page.get_by_role("region", name="Result")


def value_of(page, label):
    return page.get_by_label(label).evaluate("gauge => gauge.value")


def add_files(page, *files):
    with page.expect_file_chooser() as chooser:
        press(page, "Add files")
    chooser.value.set_files(files)


def test_a_newcomer_enrols_their_own_voice_and_is_verified(page, console, microphone, api):
    expect(page.get_by_role("blockquote")).to_contain_text("harbour market")
    page.get_by_label("Subject id").fill("me")
    wait = microphone.will_hear(np.concatenate(list(map(samples, enrolment("john")))))
    page.evaluate(
        """() => { const real = fetch;
        window.fetch = (url, init) => { window.sent = init.body; return real(url, init) } }"""
    )
    press(page, "Record")
    levels, progress = [], []
    for _ in range(10):
        page.wait_for_timeout(wait / 10)
        levels.append(value_of(page, "Microphone level"))
        progress.append(value_of(page, "Progress towards enough sound"))
    press(page, "Stop")
    page.get_by_label("agreed to be enrolled").check()
    press(page, "Enrol")
    expect(result(page).get_by_role("heading")).to_have_text("Enrolled")
    assert page.evaluate("sent.get('audio').type").startswith("audio/webm")
    [profile] = api.subject("me")["profiles"]
    assert len(profile["times_lacking"]) == 2
    assert max(levels) > 0.4
    assert progress[0] < progress[4] < progress[9]
    assert 20 * progress[9] == pytest.approx(profile["seconds"], rel=0.3)

    press(page, "Try a verification")
    page.get_by_label("Ask for").select_option(label="Any speech")
    wait = microphone.will_hear(samples(probe("john")))
    press(page, "Record")
    page.wait_for_timeout(wait)
    press(page, "Verify")
    expect(result(page)).to_contain_text("AcceptedThis sounds like me.")
    score = api.audit(event="verify")[0]["details"]["score"]
    expect(result(page)).to_contain_text(f"Score {score:.1f}Threshold 3.0")


def test_the_digits_are_shown_and_checked(page, console, microphone, known_digits):
    console("Verify")
    page.get_by_label("Subject id").fill("john")
    for said, verdict in ((known_digits, "Accepted"), ("937", "not the words")):
        wait = microphone.will_hear(spoken(said))
        press(page, "Record")
        expect(page.get_by_text(" ".join(known_digits))).to_be_visible()
        page.wait_for_timeout(wait)
        press(page, "Verify")
        expect(result(page)).to_contain_text(verdict)


def test_dropped_files_are_judged_in_plain_words(page, console, enrolled):
    def drop(clip):
        files = page.evaluate_handle(
            """text => { const files = new DataTransfer();
            files.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt())], "a.wav"));
            return files }""",
            base64.b64encode(clip).decode(),
        )
        page.get_by_text("or drop them here").dispatch_event("drop", {"dataTransfer": files})

    console("Identify")
    for clip, words in ((probe("john"), "This sounds like john"), (probe("cori"), "No match")):
        drop(clip)
        press(page, "Identify")
        expect(result(page)).to_contain_text(words)

    console("Verify")
    page.get_by_label("Subject id").fill("jhon")
    page.get_by_label("Ask for").select_option(label="Any speech")
    drop(probe("cori"))
    press(page, "Verify")
    expect(page.get_by_role("alert")).to_have_text("No subject has this id.")
    # The error lost nothing.
    page.get_by_label("Subject id").fill("john")
    press(page, "Verify")
    expect(result(page)).to_contain_text("RejectedThis doesn't sound enough like john")
    drop(SILENCE)
    expect(result(page)).not_to_contain_text("Rejected")
    press(page, "Verify")
    expect(result(page)).to_contain_text("Record againNothing was heard")

    console("Activity")
    expect(page.get_by_role("main")).to_contain_text(
        "Accept0%Reject50%Below threshold1Retry50%No signal1"
    )


def test_another_modality_is_enrolled_from_files(page, console):
    page.get_by_label("Subject id").fill("ears")
    page.get_by_role("combobox", name="Modality").select_option("ear")
    expect(page.get_by_role("blockquote")).to_be_hidden()
    page.get_by_label("agreed to be enrolled").check()
    captures = sorted((ROOT / "examples" / "ears").glob("enroll-*"))
    for files, title in ((captures[:1], "More is needed"), (captures[1:], "Enrolled")):
        add_files(page, *files)
        press(page, "Enrol")
        expect(result(page).get_by_role("heading")).to_have_text(title)
    page.get_by_label("Subject id").fill("someone else")
    expect(page.get_by_label("agreed to be enrolled")).not_to_be_checked()


def test_unmatched_clips_are_added_only_on_purpose(page, console, enrolled):
    page.get_by_label("Subject id").fill("john")
    add_files(page, *sorted((VOICES / "cori").glob("enroll-*")))
    page.get_by_label("agreed to be enrolled").check()
    press(page, "Enrol")
    expect(page.get_by_role("alert")).to_contain_text("choose under More options")
    page.get_by_text("More options", exact=True).click()
    page.get_by_label("already enrolled").select_option(label="Replace the profile")
    press(page, "Enrol")
    expect(result(page).get_by_role("heading")).to_have_text("Enrolled")
    assert ok(enrolled.verify("john", probe("john")))["decision"] == "reject"


def test_a_subject_is_found_unlocked_and_erased_by_keyboard(page, console, enrolled):
    def reach(name):
        target = page.get_by_role(*name[:1], name=name[1], exact=True)
        expect(target).to_be_visible()
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {name}")

    ok(enrolled.enroll(MARKUP, *enrolment("cori"), local_time="21:30"))
    for _ in range(5):
        ok(enrolled.verify(MARKUP, probe("john")))
    reach(("link", "Subjects")).press("Enter")
    expect(page.get_by_role("row")).to_have_count(3)
    reach(("searchbox", "Id, or part of it")).type("/Ü?\n")
    expect(page.get_by_role("row")).to_have_count(2)
    reach(("button", MARKUP)).press("Enter")
    expect(page.get_by_role("main")).to_contain_text("Day: not yetEvening ✓Night: not yet")
    reach(("button", "Unlock")).press("Enter")
    expect(page.get_by_text("Active")).to_be_visible()
    assert enrolled.subject(MARKUP)["locked_until"] is None
    reach(("button", "Erase")).press("Enter")
    reach(("checkbox", "They have opted out: refuse later enrolments")).press("Space")
    reach(("button", "Erase for good")).press("Enter")
    expect(page.get_by_role("row")).to_have_count(2)
    assert problem(enrolled.enroll(MARKUP, *enrolment("cori"))) == "opted_out"
    assert "%" not in page.url


def test_the_audit_trail_is_paged_and_filtered(page, console, enrolled):
    for _ in range(50):
        ok(enrolled.delete("/locks", "john"))
    ok(enrolled.verify("john", probe("cori")))
    console("Audit")
    expect(page.get_by_role("status")).to_have_text("50 shown.")
    press(page, "Show more")
    expect(page.get_by_role("status")).to_have_text("53 shown.")
    page.get_by_label("Outcome").select_option("reject")
    page.get_by_label("Day").fill(page.evaluate("new Date().toLocaleDateString('sv')"))
    press(page, "Search")
    expect(page.get_by_role("status")).to_have_text("1 shown.")
    expect(page.get_by_role("row").last).to_contain_text("VerifyRejectjohntest")


def test_each_bundle_has_its_curve_and_rates(page, console, api):
    console("Models")
    models = ok(api.get("/models"))
    expect(page.get_by_role("img", name="DET curve")).to_have_count(len(models))
    rates = [own for model in models for own in model["error_rates"]]
    for own in rates:
        row = page.get_by_role("row").filter(has_text=own["corpus"])
        assert float(row.get_by_role("cell").nth(2).inner_text()[:-1]) == pytest.approx(
            100 * own["eer"], abs=0.06
        )
    points = page.locator("polyline").evaluate_all("all => all.map(line => line.points.length)")
    assert sorted(points) == sorted(len(own["det"]) for own in rates)
    assert min(points) >= 8


def test_every_page_fits_a_phone_and_keeps_text_as_text(page, console, api):
    name = MARKUP + "w" * 200
    page.set_viewport_size({"width": 320, "height": 640})

    def check(text):
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.locator("main img").count() == 0

    ok(api.watch(name, *enrolment("john")))
    page.get_by_label("Subject id").fill(name)
    add_files(page, *[{"name": name, "mimeType": "", "buffer": one} for one in enrolment("john")])
    check(name)
    page.get_by_label("agreed to be enrolled").check()
    press(page, "Enrol")
    check(f"on the watchlist: {name}")
    console("Identify")
    add_files(page, VOICES / "john" / "probe.wav")
    press(page, "Identify")
    check(f"sounds like {name}")
    pages = {"Verify": "digits", "Activity": "Match", "Models": "Corpus", "Audit": name}
    for title, text in (pages | {"Subjects": name}).items():
        console(title)
        check(text)
    press(page, name)
    check("Times of day")
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<p>'")


def test_only_a_live_admin_key_gets_in_and_none_is_stored(page, server, api):
    page.goto(server.url)
    for key, why in (("emk_wrong", "unknown"), (server.api("backend").key, "needs an admin key")):
        page.get_by_label("Admin key").fill(key)
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text(why)
    page.get_by_label("Admin key").fill(api.key)
    press(page, "Sign in")
    expect(page.get_by_role("navigation")).to_be_visible()
    assert page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [
        0,
        0,
        "",
    ]
    ok(api.delete("/keys", ok(api.get("/keys"))[0]["id"]))
    page.get_by_role("link", name="Subjects").click()
    expect(page.get_by_role("alert")).to_have_text("The key is no longer valid.")
