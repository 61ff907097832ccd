"""The quality page, in Chromium."""

from playwright.sync_api import expect

from tests.review.steps import READ_KEY
from tests.support.service import chest

DEVICE = "<img src=x onerror=alert(1)>"


def test_it_asks_for_a_key_and_shows_a_device_as_text(empty_service, page):
    assert empty_service.http.get("/quality.csv", headers={"Authorization": "none"}).status_code == 401
    empty_service.detect(chest(Manufacturer=DEVICE, ViewPosition="LL"))
    empty_service.detect(chest())
    page.goto(f"{empty_service.url}/#/quality")
    page.locator("dialog input").fill(READ_KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".tiles > div").first).to_have_text("Images21 out of scope")
    page.locator("#reader").click()
    page.locator("dialog input").fill("Maria Fernandez-Lindqvist")
    page.keyboard.press("Enter")
    expect(page.locator("#reader")).to_contain_text("Maria")
    brand, tools = (page.locator(f"header.bar {part}").bounding_box() for part in (".brand", "nav"))
    assert tools["y"] <= brand["y"] < brand["y"] + brand["height"] <= tools["y"] + tools["height"] < 50

    page.get_by_role("button", name="Device not recorded").click()
    expect(page.locator(".tiles strong").first).to_have_text("1")
    page.get_by_title("Show all").click()
    page.get_by_role("button", name=DEVICE).click()
    expect(page.get_by_text("Lateral or oblique")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert f"radiograph,device,{DEVICE},1," in download.value.path().read_text()

    page.get_by_role("button", name="CT", exact=True).click()
    expect(page.get_by_text("No CT to count")).to_be_visible()
    page.get_by_role("link", name="Worklist").click()
    page.get_by_role("link", name="Quality").click()
    expect(page.get_by_text("No CT to count")).to_be_visible()
