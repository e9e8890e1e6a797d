"""The report in real Chromium."""

import pytest

from foldwise.report import notebook_view, write_report
from tests.browser import PHONE, chromium, page, watched_page  # noqa: F401
from tests.report.cases import MARKUP, case

# Each chart's count of visible marks that stand for data, and whether it fills its place.
SURVEY = """() => [...document.querySelectorAll(".chart")].map((figure) => {
  const marks = [...figure.querySelectorAll(".role-mark:not(.mark-rule) path")];
  const sized = (box) => box.width + box.height > 0;
  const spare = figure.clientWidth - figure.querySelector("svg").getBoundingClientRect().width;
  return {
    title: figure.querySelector("h3").textContent,
    marks: marks.filter((mark) => sized(mark.getBBox())).length,
    broken: figure.querySelector("svg").outerHTML.includes("NaN"),
    fits: spare >= -1 && spare < 20,
  };
})"""
VEGA_LITES_ZOOM = """async () => {
  const place = document.body.appendChild(document.createElement("div"));
  place.id = "theirs";
  const select = { type: "interval", encodings: ["x"], zoom: "wheel![event.ctrlKey]" };
  const spec = {
    data: { values: [{ x: 0 }, { x: 10 }] },
    mark: "point",
    height: 100,
    encoding: { x: { field: "x", type: "quantitative" } },
    params: [{ name: "zoom", select, bind: "scales" }],
  };
  const options = { renderer: "svg", actions: false, ast: true };
  window.theirView = (await vegaEmbed(place, spec, options)).view;
}"""


def load(tab, name, folder):
    write_report(case(name), folder / "report.html")
    tab.on("console", lambda note: note.type == "warning" and tab.problems.append(note.text))
    tab.goto((folder / "report.html").as_uri())
    tab.wait_for_selector("body[data-drawn]", timeout=120_000)


def assert_drawn(tab):
    charts = tab.evaluate(SURVEY)
    assert len(charts) == int(tab.get_attribute("body", "data-drawn")) > 3
    assert [c for c in charts if not c["marks"] or c["broken"] or not c["fits"]] == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def x_labels(chart):
    return sorted(chart.locator(".role-axis-label").first.locator("text").all_text_contents())


@pytest.mark.parametrize("name", ["leak", "named", "scattered", "undated", "ragged"])
def test_every_chart_is_drawn_on_a_phone(chromium, tmp_path, name):  # noqa: F811
    with watched_page(chromium, PHONE, has_touch=True) as tab:
        load(tab, name, tmp_path)
        assert_drawn(tab)
        dot = tab.locator("#folds .mark-symbol path").nth(11)
        dot.scroll_into_view_if_needed()
        dot.tap()
        last = case(name).cross_validation.folds.iloc[11]
        fold, _, sharpe = tab.locator("#tooltip b").all_text_contents()
        assert tab.locator("#tooltip").is_visible()
        assert (fold, sharpe.replace("\N{MINUS SIGN}", "-")) == ("12", f"{last.oos_sharpe:.2f}")


def test_tooltips_zoom_and_print(chromium, tmp_path):  # noqa: F811
    with watched_page(chromium, timezone_id="Pacific/Honolulu") as tab:
        load(tab, "pass", tmp_path)
        assert_drawn(tab)
        first = tab.locator(".cover .plot").bounding_box()
        assert first["y"] + first["height"] < tab.viewport_size["height"]

        equity, drawdown = (tab.locator("#equity .chart").nth(n) for n in range(2))
        equity.locator(".plot").hover(position={"x": 500, "y": 100})
        date, value = tab.locator("#tooltip b").all_text_contents()[:2]
        wealth = (1 + case("pass").cross_validation.oos).cumprod()
        assert float(value) == pytest.approx(wealth[date], rel=1e-3)

        whole = x_labels(equity)
        equity.get_by_role("button", name="Zoom in").press("Enter")
        half = x_labels(equity)
        assert whole != half == x_labels(drawdown)
        equity.locator(".plot").drag_to(
            equity.locator(".plot"),
            source_position={"x": 700, "y": 100},
            target_position={"x": 300, "y": 100},
        )
        assert x_labels(equity)[-1] > half[-1]
        equity.get_by_role("button", name="Reset zoom").click()
        assert x_labels(equity) == whole

        assert tab.pdf(format="A4").startswith(b"%PDF")
        assert_drawn(tab)


def test_our_zoom_does_what_vega_lites_own_does_not(chromium, tmp_path):  # noqa: F811
    """If Vega-Lite comes to keep within the data, and to answer keys, ours can go."""
    with watched_page(chromium) as tab:
        load(tab, "single", tmp_path)
        ours = tab.locator("#equity .chart").first
        whole = x_labels(ours)
        tab.evaluate(VEGA_LITES_ZOOM)
        theirs = tab.locator("#theirs")

        def wheel(chart, steps):
            chart.locator("svg").hover()
            tab.keyboard.down("Control")
            for step in steps:
                tab.mouse.wheel(0, step)
            tab.keyboard.up("Control")
            tab.evaluate("new Promise((drawn) => setTimeout(() => requestAnimationFrame(drawn)))")

        wheel(ours, [-40] * 3)
        assert x_labels(ours) != whole
        wheel(ours, [40] * 10)
        assert x_labels(ours) == whole
        wheel(theirs, [40] * 10)
        low, high = tab.evaluate("theirView.scale('x').domain()")
        assert low < 0 < 10 < high
        assert theirs.locator("button, [tabindex]").count() == 0 < ours.locator("button").count()


def test_users_text_stays_text_in_charts_and_tooltips(page, tmp_path):  # noqa: F811
    load(page, "markup", tmp_path)
    assert_drawn(page)
    surface = page.locator("#forecast .chart").first
    assert {"__proto__", "<b>bold</b>"} <= set(surface.locator("svg text").all_text_contents())
    surface.locator(".mark-rect path").first.hover(position={"x": 8, "y": 8})
    assert MARKUP in page.locator("#tooltip span").all_text_contents()
    assert MARKUP in page.locator("#tooltip b").all_text_contents()
    assert page.locator("img").count() == 0


def test_the_notebook_view_draws_and_its_policy_lets_no_other_script_run(page):  # noqa: F811
    page.set_content(notebook_view(case("single")))
    frame = page.frames[1]
    frame.wait_for_selector("body[data-drawn]", timeout=120_000)
    assert_drawn(frame)
    frame.get_by_role("link", name="Luck").click()
    assert abs(frame.evaluate("document.getElementById('luck').getBoundingClientRect().top")) < 2

    with page.expect_console_message() as refusal:
        frame.evaluate(
            "document.body.append(Object.assign(document.createElement('script'),"
            " {textContent: 'window.ran = true'}))"
        )
    assert "Content Security Policy" in refusal.value.text
    assert frame.evaluate("window.ran") is None
    page.problems.remove(f"console error: {refusal.value.text}")
