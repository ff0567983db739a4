import math
import shutil

import pytest
from playwright.sync_api import sync_playwright

import adaptnet

CHROMIUM = shutil.which("chromium")
MARKUP = '</script><img src=x onerror="document.title=1">'
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


def run(**changes):
    scenario = {
        "rounds": 200,
        "network": {"generator": "ring", "agents": 8, "neighbors": 4},
        "data": {"dim": 2, "noise_var": 0.001},
        "algorithms": [{"step_size": 0.1, "policy": p} for p in ("uniform", "neighbor-centered")],
    }
    return adaptnet.run(scenario | changes)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        no_lookups = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[no_lookups])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, which must be small, raise no error and ask for no other file."""
    page, path, problems = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def show(result):
        assert result.export(path).stat().st_size < 10e6
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def test_the_slider_shows_an_intruder_arrive_and_be_cut_off(show):
    page = show(run(events=[{"kind": "intruder", "agents": [3], "attack": "constant", "at": 100}]))
    assert "neighbor-centered: agent 3 is cut off" in page.inner_text(".findings")
    assert page.inner_text("#verdict") == "Intruders: 3. Cut off: 3."
    assert page.locator("#graph .cut").get_attribute("d").count("M") == 4
    assert " ".join(page.inner_text("#events").split()) == "constant attack: agent 3 100 to 199"

    page.select_option("#algorithm", "uniform")
    assert page.inner_text("#verdict") == "Intruders: 3."
    page.locator("#graph g").first.hover()
    assert "gives 1 about 0.2" in page.text_content("#graph title")

    page.fill("#round", "10")
    assert (page.inner_text("#moment"), page.inner_text("#verdict")) == ("Round 21", "")
    page.fill("#round", "95")
    page.click("#play")
    page.wait_for_selector("#moment:text('Round 199')")


def test_a_chart_reads_out_its_values_and_hides_a_curve(show):
    result = run()
    chart = show(result).locator("[data-chart=msd]")
    assert chart.locator(".legend > *").all_inner_texts() == [
        *result.summary().index,
        "theory (some approximate)",
    ]
    chart.locator("svg[role=img]").hover(position={"x": 1, "y": 100})
    first_db = 10 * math.log10(result.data.msd[0, 0])
    assert f"uniform: \N{MINUS SIGN}{-first_db:.3g}"[:-1] in chart.locator(".readout").inner_text()
    chart.get_by_role("button", name="uniform").click()
    chart.locator("svg[role=img]").hover()
    assert "uniform" not in chart.locator(".readout").inner_text()


def test_names_stay_text(show):
    sampling = {"kind": "random", "count": 2}
    page = show(
        run(
            description=MARKUP,
            network={"links": [["<img src=y>", "b"], ["b", "<!--"]]},
            algorithms=[{"name": MARKUP, "step_size": 0.1, "sampling": sampling}],
            events=[{"kind": "crash", "agents": ["<img src=y>"], "at": 50}],
        )
    )
    assert page.locator("img").count() == 0
    for place in ("title", "h1", "tbody th", "#algorithm", "#sampler", ".legend button"):
        assert page.locator(place).first.text_content() == MARKUP
    assert page.inner_text("#verdict").startswith("Crashed: <img src=y>.")


def test_a_large_network_is_summarized(show):
    page = show(run(rounds=10, network={"generator": "ring", "agents": 100_000, "neighbors": 4}))
    assert "120 of 100,000 agents" in page.inner_text("#network")
    assert "Percentile of agents" in page.text_content("[data-chart=agents]")


def test_a_long_run_of_many_algorithms_stays_small(show):
    algorithms = [{"step_size": 0.1 + n / 1e3, "name": f"rule {n}"} for n in range(100)]
    network = {"generator": "ring", "agents": 200, "neighbors": 8}
    loss = {"kind": "link-loss", "probability": 0.1, "on": 1, "off": 1}
    page = show(run(rounds=2000, trials=2, network=network, algorithms=algorithms, events=[loss]))
    assert page.locator("[data-chart=msd] button").count() == 100


@pytest.mark.parametrize(
    "changes",
    [
        {"rounds": 1},
        {"algorithms": [{"step_size": 1e9}, {"step_size": 0.1, "policy": "median"}]},
        {"data": {"dim": 1, "noise_var": 0, "model": [0]}},
    ],
)
def test_odd_results_draw_without_errors(show, changes):
    assert show(run(**changes)).locator("#graph g").count() == 8


def test_the_page_fits_a_phone(show):
    page = show(run())
    page.set_viewport_size({"width": 380, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 380
