from playwright.sync_api import expect

from tests.support.sounds import VOICES


def test_a_person_can_enrol_verify_and_erase_from_the_docs_page(page, server):
    page.goto(f"{server.url}/docs")
    page.locator("button.authorize").click()
    page.locator(".auth-container input").first.fill(server.api().key)
    page.locator(".auth-container button.authorize").first.click()
    page.locator("button.close-modal").click()

    def execute(operation, *files, subject_id=None):
        block = page.locator(f"[id$='-{operation}'].opblock")
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Execute").wait_for()
        for number, file in enumerate(files):
            if number:
                block.locator("[data-property-name=audio] .json-schema-form-item-add").click()
            block.locator("input[type=file]").nth(number).set_input_files(VOICES / "john" / file)
        if subject_id:
            block.get_by_placeholder("subject_id").fill(subject_id)
            page.wait_for_timeout(600)  # Swagger UI waits for typing to stop
        block.get_by_role("button", name="Execute").click()
        return expect(block.locator(".live-responses-table"))

    execute("enroll", "enroll-1.flac", "enroll-2.flac").to_contain_text('"enrolled"')
    execute("verify", "probe.wav").to_contain_text('"accept"')
    execute("identify", "probe.wav").to_contain_text('"match"')
    execute("list_subjects").to_contain_text('"customer-1042"')
    execute("erase_subject", subject_id="customer-1042").to_contain_text("204")
