"""Progress bars and --workers."""

import contextlib
import io
import os
import sys
import threading
import time

import pytest
import typer.main
from support.command import wait_until
from support.studies import study
from typer.testing import CliRunner

import detour as dt
from detour._base import progress, resources
from detour._base.progress import progress_bar, working
from detour._cli import app
from detour.analysis._causes import explain
from detour.noise._probe import Session

SLOW = [
    *("run", "show", "unpack", "sweep", "predict", "profile", "advise", "report", "explain"),
    *("timeline", "io", "trace", "goal", "loggopsim", "export", "collect"),
    *(f"noise {action}" for action in ("measure", "inject", "info", "convert", "fit")),
]
ERASE_LINE, HIDE_CURSOR, SHOW_CURSOR = "\x1b[2K", "\x1b[?25l", "\x1b[?25h"


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def shows(self, *texts):
        """Waits for a frame with all of them."""
        frames = lambda: self.getvalue().split(ERASE_LINE)  # noqa: E731
        wait_until(lambda: any(all(text in frame for text in texts) for frame in frames()))


@pytest.fixture(autouse=True)
def _at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "_SECONDS_UNSEEN", 0)
    monkeypatch.setattr(progress, "_SECONDS_A_FRAME", 0.005)
    monkeypatch.setattr(os, "environ", {"TERM": "xterm", "COLUMNS": "80", "PATH": os.defpath})
    monkeypatch.chdir(tmp_path)


def command(line):
    typer.main.get_command(app).main(line.split(), standalone_mode=False)


def test_bars_nest_and_stay_off_stdout(capsys):
    with contextlib.redirect_stderr(Terminal()) as screen, progress_bar("Outer"):
        screen.shows("Outer")
        with progress_bar("Reading [/a].txt") as report:
            report(0.37)
            screen.shows("Outer", "Reading [/a].txt", "37%")
    assert capsys.readouterr().out == ""


def test_what_a_command_prints_waits_for_its_bar_but_a_warning_does_not(capsys):
    warning = "warning: " + "a long [red]remark " * 9 + "ends."
    with contextlib.redirect_stderr(Terminal()) as screen, working("Busy"):
        screen.shows("Busy")
        print("the answer")
        print(warning, file=sys.stderr)
        assert f"{ERASE_LINE}{warning}\n" in screen.getvalue()
        assert capsys.readouterr().out == ""
    assert capsys.readouterr().out == "the answer\n"


def test_ctrl_c_gives_the_terminal_back():
    with contextlib.redirect_stderr(Terminal()) as screen:
        with contextlib.suppress(KeyboardInterrupt), progress_bar("Busy"):
            screen.shows("Busy")
            raise KeyboardInterrupt
        assert sys.stderr is screen
    assert screen.getvalue().rindex(SHOW_CURSOR) > screen.getvalue().rindex(HIDE_CURSOR)


def test_no_bar_on_a_pipe_or_within_quiet_work_or_from_another_thread():
    def work():
        with progress_bar("Part"):
            time.sleep(0.05)

    with contextlib.redirect_stderr(io.StringIO()) as pipe:
        work()
    with contextlib.redirect_stderr(Terminal()) as screen:
        with progress_bar("Quiet", False):
            work()
        (thread := threading.Thread(target=work)).start()
        thread.join()
    assert (pipe.getvalue(), screen.getvalue()) == ("", "")


@pytest.mark.parametrize(("causes", "baseline"), [(2, True), (3, False), (4, True)])
def test_explain_counts_its_runs(causes, baseline, monkeypatch):
    noise = [dt.Periodic(f"{i + 1}ms", "10us") for i in range(causes)]
    result, seen = dt.run(study(2, "1ms", 3, noise=noise), baseline=baseline), []
    monkeypatch.setattr(explain, "progress_bar", lambda _: contextlib.nullcontext(seen.append))
    dt.analysis.explain(result)
    assert seen == [(done + 1) / len(seen) for done in range(len(seen))] != []


def test_a_report_shows_that_it_is_predicting(monkeypatch):
    def choose(*_):
        screen.shows("Predicting 75,264 ranks")
        raise KeyboardInterrupt

    dt.run(study(), "run.h5")
    monkeypatch.setattr("detour.analysis._predict.predict.choose", choose)
    with contextlib.redirect_stderr(Terminal()) as screen, contextlib.suppress(KeyboardInterrupt):
        command("report run.h5 --ranks 75264 --workers 1")
    assert "Predicting 75,264 ranks" in screen.getvalue()


@pytest.mark.parametrize("action", ["measure", "inject --source=Periodic"])
def test_a_probe_is_announced_and_has_no_bar_beside_it(action, monkeypatch):
    def play(_):
        assert threading.active_count() == threads
        assert "takes 9 s, until about" in screen.getvalue()
        raise dt.DetourError("far enough")

    monkeypatch.setattr(Session, "play", play)
    monkeypatch.setattr("detour._cli.noise_probe.parse_source", lambda _: dt.Periodic(1, "1us"))
    threads = threading.active_count()
    with (
        contextlib.redirect_stderr(Terminal()) as screen,
        pytest.raises(dt.DetourError, match="far enough"),
    ):
        command(f"noise {action} --duration 9s" + " --no-realtime" * ("inject" in action))


@pytest.mark.parametrize("name", SLOW)
def test_every_slow_command_checks_its_workers_alike(name):
    failed = CliRunner().invoke(app, [*name.split(), "--workers", "0"])
    assert str(failed.exception) == "--workers: 0 is too small. Give 1 or more."


def test_workers_limit_all_of_a_command_and_nothing_after_it(monkeypatch):
    def limits(*_):
        seen.append((resources.usable_cores(), os.environ.get("OPENBLAS_NUM_THREADS")))
        raise dt.DetourError("far enough")

    seen = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(dt.Experiment, "from_file", limits)
    for line in ("goal s o --workers 3", "goal s o", "noise inject --study s --workers 3"):
        CliRunner().invoke(app, line.split())
    assert seen == [(3, "3"), (8, None), (8, None)]
