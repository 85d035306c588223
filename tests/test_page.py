import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import saddlescope as ss

HOSTILE = "</script><img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_works_offline_in_a_browser(tmp_path):
    @ss.method(name=HOSTILE)
    def own(game, z, step):
        return -step * game.field(z)

    game, path = ss.Game.from_catalog("quartic-super"), tmp_path / "report.html"
    ss.report(game, ["egm", own(0.002)], vary={"alpha": (100, 200)}, box=(-3, 3)).save(path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, complaints, requests = browser.new_page(offline=True), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: complaints.append(message))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert "egm cycles on an attracting cycle" in page.inner_text("#answer")
        assert HOSTILE in page.inner_text("nav")
        assert page.locator("math").first.bounding_box()["width"] > 200
        caption = page.locator("[data-method=egm] figure[data-frame]:visible figcaption")
        assert "cycles" in caption.inner_text()
        page.locator("#slider").press("End")
        assert page.inner_text("#value") == "200" and caption.inner_text().endswith(": 100.00% converges to (0, 0).")
        page.uncheck("nav input[value=egm]")
        assert page.locator("[data-method=egm]:visible").count() == 0 < page.locator("[data-method]:visible").count()
        browser.close()
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


@pytest.mark.slow
def test_any_result_makes_a_page_and_shows_in_a_notebook():
    result = ss.analyze(ss.Game.from_formula("x y"), ss.method(name=HOSTILE)(lambda g, z, s: -s * g.field(z))(0.1))
    for html in (result.to_html(), result._repr_html_()):
        assert "is repelled by (0, 0)" in html
        assert HOSTILE not in html
    assert result.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_report_leads_with_shares_of_the_box_that_it_names():
    report = ss.report(ss.Game.from_formula("x^4/4 + x^2/2 + x y - y^4/4"), ss.methods.GDA(0.1))
    x, y = np.meshgrid(*[(np.arange(256) - 127.5) * 20 / 256] * 2)
    with np.errstate(all="ignore"):
        for _ in range(1000):
            x, y = x - 0.1 * (x * x * x + x + y), y + 0.1 * (x - y * y * y)
    assert f"across the box -10:10: {np.mean(np.abs(x) < 1e-6):.2%} converges" in str(report)
