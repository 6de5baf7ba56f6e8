"""Every kind of page, from real runs whose tasks, outputs, edits and domains are hostile."""

import base64
import csv
import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from sgpo.report.charts import SERIES
from tests.support.browser import chromium
from tests.support.provider import Provider
from tests.support.toy import EDIT, Toy

pytestmark = pytest.mark.xdist_group("pages")
HOSTILE = "=<img src=x onerror=alert(1)></pre><script>alert(2)</script> $\\frac{ \x1b[31m 漢"
SHOWN = HOSTILE.replace("\x1b", "\ufffd")
KINDS = ("run", "runs", "study", "nights")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("pages"))
    toy.tasks(
        {"input": f"{kind} {n} {HOSTILE[:30]}{'x' * 200}", "target": "yes", "domain": domain}
        for n, (kind, domain) in zip(
            range(32), itertools.cycle([("alpha", HOSTILE), ("beta", "plain")])
        )
    )
    toy.write("edit.py", f"{EDIT}        file.write({HOSTILE.replace('{', '')[:48]!r} + '\\n')\n")
    with Provider() as provider:
        script = f"said = ask(input()); print(said if said == 'yes' else {HOSTILE!r})"
        toy.calling(provider, script, simulated=True).set(search={"admission": "full"})
        toy.set(release={"min_gain": 2}).run("--rounds", 1)
        toy.set(release={"min_gain": 0})
        toy.sgpo("report", "-o", toy.folder / "unfinished.html")  # half of the tasks still fail
        runs = [toy.set(search={"archive": a}).run("--fresh")["run"] for a in ("category", "random")]  # fmt: skip
        study = toy.study(
            "based_on = 'archives'\nseeds = 2\nsearch.proposals = 1", "--only=domain,random"
        )
        provider.shutdown()
    wanted = ([runs[0]], runs, [study.json["study"]], ["--nights"])
    for kind, arguments in zip(KINDS, wanted, strict=True):
        written = toy.sgpo("report", *arguments, "-o", toy.folder / f"{kind}.html", "--json")
        assert written.json["kind"] == kind, written.err
    return toy.folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(pages, browser):
    """With the network off, and holding the page to no error, no dialog and no request."""
    troubles = []
    with browser.new_context(offline=True) as context:

        def visit(kind, width=1440):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 900})
            for event in ("console", "pageerror", "dialog", "requestfailed"):
                page.on(event, lambda what: troubles.append(str(what)))
            page.on(
                "request", lambda r: r.url.startswith(("data:", "file:")) or troubles.append(r.url)
            )
            page.goto((pages / f"{kind}.html").as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
            return page

        yield visit
    assert troubles == []


@pytest.mark.parametrize("width", [390, 1440])
@pytest.mark.parametrize("kind", KINDS)
def test_a_page_fits_its_screen_and_its_charts_can_be_read(visit, kind, width):
    page = visit(kind, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".simulated").bounding_box()["y"] < 100
    charts = page.evaluate(
        "[...document.images].map(i => [i.currentSrc, i.width / i.naturalWidth])"
    )
    assert len(charts) >= {"run": 6, "runs": 5, "study": 7, "nights": 1}[kind]
    for source, scale in charts:
        texts = list(
            ElementTree.fromstring(base64.b64decode(source.partition(",")[2])).iterfind(
                ".//{*}text"
            )
        )
        points = [float(re.search(r"([\d.]+)px", text.get("style"))[1]) for text in texts]
        assert 10 <= min(points) * 4 / 3 * scale <= 16
        assert "Simulated model" in [text.text for text in texts]


def test_a_run_opens_with_its_verdict_and_model_text_stays_text(visit):
    page = visit("run", 390)
    assert page.locator("h1").inner_text().lower().startswith("confirmed")
    gain, _, cost = page.locator(".tile").all()
    assert re.search(r"\+1.000\s+95% interval", gain.inner_text())
    assert ("tokens" in cost.inner_text(), cost.bounding_box()["y"] < 700) == (True, True)
    assert page.locator("script, img[src='x']").count() == 0
    assert page.locator(".output").all_inner_texts()[:2] == [SHOWN, "yes"]
    assert "+" + HOSTILE[:48] in page.locator(".patch ins").all_inner_texts()
    assert "8 fixed and 0 broken" in page.inner_text("main")


def test_cases_have_transcripts_and_marked_words_and_a_filter_that_needs_no_script(visit):
    page = visit("unfinished")
    fixed = page.locator(".case.fixed").first
    assert fixed.locator("del, ins").all_inner_texts() == [SHOWN, "yes"]
    assert fixed.locator(".transcript").first.inner_text().count(HOSTILE[:30]) == 1
    prompt = fixed.locator(".transcript a").last.get_attribute("href")
    assert "handle" in page.inner_text(f"{prompt} + pre")
    everything = page.locator(".case:visible").count()
    page.get_by_label("Fixed").check()
    assert 0 < page.locator(".case:visible").count() == page.locator(".fixed").count() < everything
    page.get_by_label("Still failing").check()
    assert set(page.locator(".case:visible .tag").all_inner_texts()) == {"Still failing"}


def test_a_table_downloads_as_csv_that_no_spreadsheet_runs(visit):
    page = visit("run")
    with page.expect_download() as download:
        page.click("a[download='domains.csv']")
    with open(download.value.path(), encoding="utf-8", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["domain"], first["gain"], first["simulated"]) == (f"'{SHOWN}", "1.0", "true")


def test_single_runs_are_grouped_by_their_settings_and_called_no_evidence(visit):
    page = visit("runs")
    assert page.locator("#table-conditions td:first-child").all_inner_texts() == [
        "archive category",
        "archive random",
    ]
    assert "may be luck" in page.inner_text(".answer")


@pytest.mark.parametrize(
    "vision",
    [  # Viénot, Brettel and Mollon's projections of linear RGB, without red cones and without green
        [[0.1124, 0.8876, 0], [0.1124, 0.8876, 0], [0.004, -0.004, 1]],
        [[0.2928, 0.7072, 0], [0.2928, 0.7072, 0], [-0.0223, 0.0223, 1]],
    ],
)
def test_the_colours_stay_apart_for_the_colour_blind(vision):
    def nearest(colours):
        seen = (np.array([to_rgb(c) for c in colours]) ** 2.2 @ np.transpose(vision)).clip(
            0, 1
        ) ** (1 / 2.2)
        return min(np.linalg.norm(one - other) for one, other in itertools.combinations(seen, 2))

    assert (
        nearest(SERIES[:6])
        > 0.2
        > nearest(["tab:blue", "tab:orange", "tab:green", "tab:red", "tab:purple"])
    )
