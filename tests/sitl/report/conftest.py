import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from reports import SIZES


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    flags = [*offline, "--enable-unsafe-swiftshader"]  # WebGL without a GPU
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=flags) as browser:
        expect.set_options(timeout=60_000)
        yield browser


@pytest.fixture
def page(browser, request):
    (width, height), errors = SIZES[getattr(request, "param", "desktop")], []
    size = {"viewport": {"width": width, "height": height}, "is_mobile": width < 500, "has_touch": width < 500}
    with browser.new_context(**size, permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        yield page
    assert not errors
