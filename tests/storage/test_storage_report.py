"""The plots and pages of a file system show what its result holds."""

import dataclasses
import html
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.command import detour
from support.shared_jobs import JOB, NAME, STUDY, WRITING

import detour as dt
from detour import analysis, storage

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")


def drawn(plot, data, **options):
    ax = plot(data, Figure(layout="constrained").subplots(), **options)
    ax.figure.draw_without_rendering()
    return ax


def layers(ax):
    """The bytes that each layer's area stands for, and the stack's height."""
    steps = [patch.get_data() for patch in ax.patches]
    return [(s.values - s.baseline) @ np.diff(s.edges) for s in steps], steps[-1].values


def points(ax):
    return {line.get_label(): line.get_xydata()[0].tolist() for line in ax.lines[:-1]}


def page_of(tmp_path, result):
    analysis.write_report(result, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in page
    answer = html.unescape(re.search('id="answer">(.*?)<', page)[1])
    return answer, re.findall("<h2>(.*?)</h2>", page), html.unescape(page)


@pytest.mark.parametrize("instances", [2, 400])
def test_the_layers_hold_every_byte_and_stay_under_the_limit(instances):
    jobs = [storage.Job(1, 1 + i / 7, (i + 1) * 1e8, instances) for i in range(30)]
    ax = drawn(analysis.plot_bandwidth, storage.simulate(STUDY.platform.replace(nodes=30), jobs))
    areas, heights = layers(ax)
    assert areas == pytest.approx([n * 1e8 * instances for n in (*range(22, 31), sum(range(22)))])
    assert heights.max() <= 4e9 * (1 + 1e-9)
    assert len(heights) <= 600
    assert ("mean over" in ax.get_ylabel()) == (instances == 400)
    assert ax.patches[-1].get_label() == "21 other jobs"


def test_a_stretch_of_a_run_shows_its_part_of_the_grants():
    ax = drawn(analysis.plot_bandwidth, dt.run(WRITING), start="2.5s", end=3)
    assert layers(ax)[0] == pytest.approx([1e9, 1e9])
    assert (ax.get_xlim(), ax.lines[0].get_ydata()[0]) == ((2.5, 3), 4e9)


def test_the_buffer_fills_and_drains_on_an_axis_of_its_own():
    platform = STUDY.platform.replace(burst_buffer=storage.BurstBuffer("8GB"))
    ax = drawn(analysis.plot_bandwidth, storage.run(STUDY.replace(platform=platform)))
    # For a second 8 GB/s come in and 4 GB/s go out.
    levels = np.interp([2, 3, 3.5, 4], *ax.figure.axes[1].lines[0].get_data())
    assert levels == pytest.approx([0, 4e9, 2e9, 0])


def test_a_plot_says_where_the_kept_grants_end():
    (point,) = dt.sweep(STUDY.replace(jobs=[JOB.replace(instances=10_000)]), {}, workers=1)
    assert "goes on until 30,000 s" in drawn(analysis.plot_bandwidth, point).get_xlabel()
    with pytest.raises(dt.DetourError, match="start: the grants that were kept end at"):
        drawn(analysis.plot_bandwidth, point, start=20_000, end=21_000)


def test_policies_lie_at_their_dilation_and_efficiency():
    policies = ["fair", "round-robin"]
    for data in (storage.compare(STUDY, policies), dt.sweep(STUDY, {"policy": policies}, seeds=2)):
        ax = drawn(analysis.plot_policies, data)
        assert points(ax) == {
            "fair: 4 s, 50.00%": pytest.approx([4 / 3, 1 / 2]),
            "round-robin: 4 s, 50.00%": pytest.approx([4 / 3, (2 / 3 + 1 / 2) / 2]),
        }
        assert ax.lines[-1].get_ydata()[0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("others", [{}, {"fair": storage.run(STUDY)}])
def test_an_infinite_dilation_has_a_tick_of_its_own(others):
    starved = dataclasses.replace(
        storage.run(STUDY), ideal=np.array([0, 1.5]), work=np.array([0, 2.0])
    )
    ax = drawn(analysis.plot_policies, {"starved": starved} | others)
    last = ax.get_xticklabels()[-1]
    assert (last.get_text(), last.get_position()[0]) == ("∞", ax.lines[0].get_xdata()[0])
    assert last.get_position()[0] < ax.get_xlim()[1]


def test_mistakes_are_named(tmp_path):
    quiet = dt.run(WRITING.replace(app=dt.BSP(1, 1), storage=None))
    swept = dt.sweep(STUDY, {"platform.nodes": [8]})
    for call, message in (
        (lambda: analysis.plot_bandwidth(quiet), "has no file system"),
        (lambda: analysis.plot_bandwidth("io.h5"), "is no storage.Result"),
        (lambda: analysis.plot_bandwidth(swept[0], end="soon"), "end: "),
        (lambda: analysis.plot_policies({}), "holds no policies"),
        (lambda: analysis.plot_policies(swept), "does not vary"),
        (lambda: analysis.plot_boxes(swept), "value: there is no"),
        (lambda: analysis.plot_scaling(swept), "value: there is no"),
        (lambda: analysis.write_report(swept[0], tmp_path / "a.html", ranks=8), "ranks: "),
    ):
        with pytest.raises(dt.DetourError, match=message):
            call()


def test_a_page_starts_with_the_answer_and_ends_with_the_study(tmp_path):
    answer, headings, page = page_of(tmp_path, storage.run(STUDY))
    assert answer == (
        "Under fair the efficiency is 50.00%, of at most 66.67%, and the dilation is 1.333, that "
        f"of “{NAME}”. Instead, round-robin reaches 58.33%. The makespan is 4 s, in which 50.00% "
        "of the platform computes. It is the same under round-robin."
    )
    assert headings == ["File system", "Jobs", "Bandwidth", "Policies", "Study"]
    cells = " ".join(re.findall("<td.*?>(.*?)</td>", page))
    assert "round-robin 58.33% 1.333 4 s 50.00%" in cells
    assert storage.Study.from_toml(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]) == STUDY


def test_the_command_reports_on_a_periodic_schedule(tmp_path):
    storage.run(STUDY.replace(policy="persched"), tmp_path / "io.h5")
    detour("report", "io.h5", cwd=tmp_path)
    assert "those of one period" in (tmp_path / "io.html").read_text(encoding="utf-8")


def test_a_large_study_lists_its_slowest_jobs_and_compares_nothing(tmp_path):
    jobs = [storage.Job(1, 1000, 1, 200)] * 400 + [storage.Job(1, 1000, 1e9, 200, name="last")]
    platform = storage.Platform(401, "1GB/s", "1GB/s")
    page = page_of(tmp_path, storage.simulate(platform, jobs, "round-robin"))[2]
    assert "Of 401 jobs, these are the slowest" in page
    assert "Comparing the policies takes further runs" in page


def test_a_sweep_names_its_best_points(tmp_path):
    vary = {"policy": ["fair", "round-robin"], "platform.bandwidth": ["2GB/s", "4GB/s"]}
    answer, headings, page = page_of(tmp_path, dt.sweep(STUDY, vary, workers=1))
    assert answer == (
        "The efficiency is highest with policy = round-robin, bandwidth = 4 GB/s, at 58.33%. The "
        "dilation is least with policy = fair, bandwidth = 4 GB/s and 1 other point, at 1.333. "
        "The makespan is shortest with policy = fair, bandwidth = 4 GB/s and 1 other point, at "
        "4 s. The compute share is highest with policy = fair, bandwidth = 4 GB/s and 1 other "
        "point, at 50.00%."
    )
    assert (headings, page.count("<img")) == (["Plots", "Table", "Study"], 3)


def test_a_run_has_a_section_on_its_file_system(tmp_path):
    result = dt.run(WRITING)
    answer, headings, page = page_of(tmp_path, result)
    assert "33.3% slower than with the cores and the file system to itself" in answer
    assert {"Causes", "File system"} <= set(headings)
    assert f"<td>{NAME}</td>" in page
    assert page_of(tmp_path, result.storage)[1] == ["File system", "Jobs", "Bandwidth"]


def test_a_notebook_shows_the_figures():
    for shown in (storage.run(STUDY), dt.run(WRITING), dt.sweep(STUDY, {"jobs[0].name": [NAME]})):
        markup = shown._repr_html_()
        cells = [html.unescape(cell) for cell in re.findall("<td.*?>(.*?)</td>", markup)]
        assert {"50.00%", "66.67%", "1.333", NAME} <= set(cells)
        assert "Makespan" in markup
        assert "Compute share" in markup
        assert "<script" not in markup
