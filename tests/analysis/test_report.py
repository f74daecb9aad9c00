"""The report says what the result holds, in a real browser too; so do notebooks' tables."""

import base64
import html
import re
import shutil

import numpy as np
import pytest
from support.command import detour
from support.shared_jobs import JOB, STUDY, WRITING

import detour as dt
from detour import analysis

NAME = '_<script>document.title="x"</script><b>$\\oops$ &amp; 分析'
FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
# Computation stretches by 5/4 and nothing else happens, at any size.
SHARED = dt.Experiment(
    dt.Machine(4, network=FREE),
    dt.BSP("1ms", 40),
    enclaves=[dt.Enclave(NAME, dt.Periodic("10ms", "500us"))],
    scheduler=dt.SpaceShared(1, 5),
)
NOISY = SHARED.replace(
    app=dt.BSP(dt.Exponential("1ms"), 100),
    noise=[dt.Gaussian("2ms", "100us", "20us", "5us")],
    scheduler=dt.BestEffort(),
)
NAMED_JOBS = [JOB.replace(name=NAME), JOB]
OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def report(tmp_path, result, **options):
    analysis.write_report(result, tmp_path / "page.html", **options)
    return (tmp_path / "page.html").read_text(encoding="utf-8")


def answer(page):
    return html.unescape(re.search('id="answer">(.*?)<', page)[1])


def headings(page):
    return re.findall("<h2>(.*?)</h2>", page)


def sweep_of(vary, study=SHARED, **options):
    return dt.sweep(study, vary=vary, workers=1, **options)


def test_the_answer_comes_first_and_the_experiment_can_be_run_again(tmp_path):
    page = report(tmp_path, dt.run(SHARED), ranks=[64])
    assert answer(page) == (
        "On 4 ranks the application runs 25% slower than with the cores to itself. "
        "On 64 ranks, expect +25% (+25% to +25%)."
    )
    assert headings(page) == ["Run", "Prediction", "Causes", "Enclaves", "Iterations", "Experiment"]
    assert "“space sharing”, with 10 ms of the 10 ms" in page
    toml = html.unescape(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1])
    assert dt.Experiment.from_toml(toml) == SHARED


def test_the_same_result_gives_the_same_page(tmp_path):
    result = dt.run(SHARED, timeline=2)
    assert report(tmp_path, result) == report(tmp_path, result)


def test_a_run_without_a_baseline_claims_no_slowdown(tmp_path):
    assert "takes 50 ms; without a baseline" in report(tmp_path, dt.run(SHARED, baseline=False))


def test_warnings_come_before_all_else(tmp_path):
    with pytest.warns(dt.DetourWarning):
        result = dt.run(SHARED.replace(scheduler=dt.EDF("1ms", "1%")))
    page = report(tmp_path, result)
    assert headings(page)[0] == "Warnings"
    assert result.warnings[0] in html.unescape(page)


def test_a_page_stands_when_the_schedule_has_gone(tmp_path):
    SHARED.app.to_goal(tmp_path / "app.goal", 4)
    result = dt.run(NOISY.replace(app=dt.Goal(tmp_path / "app.goal")), tmp_path / "run.h5")
    assert "The largest cause" in report(tmp_path, result)
    (tmp_path / "app.goal").unlink()
    assert "left out" not in report(tmp_path, dt.load(tmp_path / "run.h5"))
    page = report(tmp_path, result)
    assert re.search(r"left out: [^<]*app\.goal", page)


def test_costly_causes_are_left_to_the_command(tmp_path):
    dense = NOISY.replace(app=dt.BSP("100s", 5), noise=[dt.Periodic("10us", "100ns")], enclaves=[])
    assert "detour explain" in report(tmp_path, dt.run(dense))


@pytest.mark.parametrize(
    ("vary", "options", "said", "figures"),
    [
        (
            {"machine.nodes": [2, 8], "scheduler": [dt.SpaceShared(1, 2), dt.SpaceShared(1, 5)]},
            {"seeds": 2},
            "On 8 ranks the slowdown is least with SpaceShared(cores=1, of=5), at +25%, and "
            "largest with SpaceShared(cores=1, of=2), at +100%.",
            ["Slowdown against ranks"],
        ),
        (
            {"machine.nodes": [2, 8]},
            {"seeds": 1},
            "On 8 ranks the slowdown is +25%, against +25% on 2.",
            ["Slowdown against ranks"],
        ),
        (
            {"scheduler.cores": [1, 2], "scheduler.of": [4, 5]},
            {"seeds": 1, "baseline": False},
            "On 4 ranks the runtime is least with cores = 1, of = 5, at 50 ms, and largest with "
            "cores = 2, of = 4, at 80 ms.",
            ["A heat map"],
        ),
        (
            {"app.iterations": [10, 20]},
            {"seeds": 3},
            "On 4 ranks the slowdown is +25% at every point.",
            ["Box plots"],
        ),
    ],
)
def test_a_sweep_gets_its_answer_and_the_plots_that_fit(tmp_path, vary, options, said, figures):
    page = report(tmp_path, sweep_of(vary, **options))
    assert answer(page) == said
    alts = re.findall('alt="(.*?)"', page)
    assert [alt[: len(start)] for alt, start in zip(alts, figures, strict=True)] == figures
    assert page.split("<tbody>")[1].split("</tbody>")[0].count("<tr>") == np.prod(
        [len(values) for values in vary.values()]
    )


def test_the_command_writes_a_page_and_never_over_results(tmp_path):
    dt.run(SHARED, tmp_path / "run.h5")
    assert detour("report", "run.h5", "--ranks", 8, cwd=tmp_path).stdout == "Wrote run.html\n"
    assert "On 8 ranks, expect +25%" in (tmp_path / "run.html").read_text(encoding="utf-8")
    refused = detour("report", "run.h5", "-o", "run.h5", cwd=tmp_path, status=2)
    assert "replaces an input" in refused.stderr
    assert dt.load(tmp_path / "run.h5").slowdown == pytest.approx(1.25)


def test_a_mistake_is_named_and_keeps_the_earlier_page(tmp_path):
    result = dt.run(SHARED)
    earlier = report(tmp_path, result)
    for wrong, options, message in (
        ("run.h5", {}, "no Result or Sweep"),
        (result, {"ranks": [0]}, "ranks: "),
        (sweep_of({"machine.nodes": [2]}), {"ranks": 8}, "not a sweep"),
    ):
        with pytest.raises(dt.DetourError, match=message):
            report(tmp_path, wrong, **options)
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == earlier
    with pytest.raises(dt.DetourError, match="cannot be written"):
        analysis.write_report(result, tmp_path / "absent/page.html")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())
        yield launched
        launched.close()


@pytest.mark.parametrize("kind", ["run", "sweep", "storage", "storage sweep", "output"])
def test_a_browser_shows_the_page_on_a_phone_and_in_print(tmp_path, browser, kind):
    if kind == "run":
        source = report(tmp_path, dt.run(NOISY, timeline=4))
        assert {"Fit", "Noise", "Timeline"} <= set(headings(source))
    elif kind == "storage":
        source = report(tmp_path, dt.storage.run(STUDY.replace(jobs=NAMED_JOBS)))
    elif kind == "storage sweep":
        vary = {"policy": ["fair", "round-robin"], "jobs[0].name": [NAME, "plain"]}
        source = report(tmp_path, sweep_of(vary, STUDY, seeds=2))
    elif kind == "output":
        source = report(
            tmp_path, dt.run(WRITING.replace(storage=WRITING.storage.replace(jobs=NAMED_JOBS[:1])))
        )
    else:
        vary = {"machine.nodes": [2, 8], "enclaves[0].name": [NAME, "plain"]}
        source = report(tmp_path, sweep_of(vary, NOISY, seeds=2))
    drawn = [base64.b64decode(svg).decode() for svg in re.findall('base64,(.*?)"', source)]
    lettering = "".join(re.findall("<text.*?>(.*?)</text>", "".join(drawn)))
    assert NAME.replace(" ", "") in html.unescape(lettering).replace(" ", "")
    assert not any("<script" in text for text in (source, *drawn))

    page = browser.new_page(viewport={"width": 360, "height": 640}, offline=True)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(address := (tmp_path / "page.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert messages == []
    assert page.title().startswith("detour: ")
    assert page.locator("script, b").count() == 0
    assert NAME in page.locator("td").all_inner_texts()
    box = page.locator("#answer").bounding_box()
    assert box["y"] + box["height"] < 640
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.alt])")
    assert len(images) == len(drawn)
    assert all(width > 0 and alt for width, alt in images)
    last = "Study" if kind.startswith("storage") else "Experiment"
    page.get_by_role("link", name=last).click()
    assert -1 <= page.get_by_role("heading", name=last).bounding_box()["y"] < 640

    # The width of a sheet of A4 within its margins. Paper cannot scroll.
    page.set_viewport_size({"width": 680, "height": 960})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.pdf().startswith(b"%PDF")


def test_advice_shows_its_answer_and_table_in_a_notebook():
    advice = analysis.advise(SHARED, tolerance="30%", workers=1)
    shown = html.unescape(advice._repr_html_())
    assert advice.answer in shown
    assert all(cell in shown for row in advice._table()[1] for cell in row)
    assert "<script" not in advice._repr_html_()


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_longest_names_leave_room_for_the_plots(tmp_path):
    enclaves = [SHARED.enclaves[0].replace(name=letter * 200) for letter in "WXYZ"]
    result = dt.run(NOISY.replace(app=SHARED.app, noise=[], enclaves=enclaves), timeline=2)
    assert "W" * 200 in report(tmp_path, result)


def test_results_show_as_tables_in_a_notebook():
    result = dt.run(SHARED)
    maxima = np.random.default_rng(1).gumbel(10, 2, 200)
    fit = analysis.fit_gev(maxima)
    profile = analysis.noise_profile(dt.Periodic("4ms", "10us"), ranks=16)
    for shown, expected in (
        (result, ["1.2500 (+25%)", NAME]),
        (analysis.explain(result), ["space sharing", "10 ms", NAME]),
        (sweep_of({"enclaves[0].name": [NAME, "plain"]}), ["+25%", NAME]),
        (analysis.predict(result, 1024), ["1,024", "+25%", "50 ms"]),
        (fit, [f"{fit.location:.4g}", "200"]),
        (analysis.GEV(0.5, 1, 2), ["0.5"]),
        (profile, ["100 µs", "10 s"]),
    ):
        markup = shown._repr_html_()
        cells = [html.unescape(cell) for cell in re.findall("<td.*?>(.*?)</td>", markup)]
        assert set(expected) <= set(cells)
        assert "<script" not in markup
