"""What detour finds in a trace, and what it tells the user."""

import json

import pytest
from support.command import detour
from support.programs import finish_times, halo, in_halves, pencils, traced
from support.studies import study

import detour as dt
from detour import analysis


def by_hand(rank, pattern):
    others = {
        "all-to-all": [other for other in range(rank.ranks) if other != rank.rank],
        "pairs": [rank.rank ^ 1],
    }[pattern]
    rank.wait([q for other in others for q in rank.start("r", other) + rank.start("s", other)])


@pytest.mark.parametrize(
    ("pattern", "said"), [("all-to-all", "all send to each other"), ("pairs", "no cycle")]
)
@pytest.mark.parametrize("ranks", [4, 8])
def test_other_patterns_are_not_taken_for_a_grid(tmp_path, ranks, pattern, said):
    found = traced(tmp_path / "a", ranks, lambda rank: by_hand(rank, pattern)).info(4 * ranks)
    assert found.grid is None
    assert said in found.warnings[0]


@pytest.mark.parametrize("is_halo", [True, False])
def test_on_sides_of_three_the_order_tells_a_halo_from_an_all_to_all(tmp_path, is_halo):
    def program(rank):
        rank.lines.append(f"cartesian {rank.split(range(9))} 3 1 3 1")
        halo((3, 3), corners=True, face=8)[1](rank) if is_halo else by_hand(rank, "all-to-all")

    assert traced(tmp_path / "a", 9, program).info().grid == ((3, 3) if is_halo else None)


def test_what_may_be_a_reduction_by_hand_is_a_warning(tmp_path):
    def program(rank):
        for bit in (1, 2, 4):
            rank.wait(rank.start("r", rank.rank ^ bit, 8) + rank.start("s", rank.rank ^ bit, 8))

    app = traced(tmp_path / "a", 8, program)
    assert "reduction by recursive doubling" in app.info(64).warnings[0]
    assert app.replace(grid=(2, 2, 2)).info(64).warnings == ()


@pytest.mark.parametrize(
    ("ranks", "options", "said"),
    [
        (
            37,
            {},
            r"37 ranks cannot form .* 3 x 3\. Give it 36 ranks \(6 x 6\) or 39 ranks \(13 x 3\)",
        ),
        (4, {}, r"Give it 9 ranks \(3 x 3\)\.$"),
        (12, {"grid": "copies"}, "no multiple of the trace's 9, .* Give it 9 or 18 ranks"),
        (36, {"grid": (5, 5)}, "5 x 5 has 25 ranks, but the trace has 9 and the machine 36"),
        (36, {"grid": (18, 2)}, "18 x 2 cannot hold the trace's grid of 3 x 3"),
        (36, {"grid": (9,)}, "do not go to neighbours in a grid of 9"),
        (36, {"grid": "cubes"}, "'cubes' is no grid"),
        (36, {"communicators": {3: "node"}}, "no collective on a communicator 3"),
        (36, {"communicators": {0: "nodes"}}, "no rule 'nodes'.*node"),
    ],
)
def test_what_cannot_grow_says_what_would_do(tmp_path, ranks, options, said):
    with pytest.raises(dt.DetourError, match=said):
        finish_times(traced(tmp_path / "a", *halo((3, 3)), **options), ranks)


def test_the_fields_survive_a_file(tmp_path):
    app = traced(tmp_path / "a", 6, in_halves, grid=(3, 2), communicators={1: "split"})
    study(12, app=app).to_file(tmp_path / "a.toml")
    assert dt.Experiment.from_file(tmp_path / "a.toml").app == app


def oversubscribed(rank):
    for _ in range(4):
        rank.compute(70_000)
        rank.lines.append(f"MPI_Barrier {rank.now} {rank.now + 527_500_000} c 0 0 0 0")
        rank.now += 527_500_000


def test_a_replay_that_misses_the_measured_time_raises_doubts(tmp_path):
    app = traced(tmp_path / "a", 4, oversubscribed)
    with pytest.warns(dt.DetourWarning, match="replays in 280 ms .* measured at 2.39 s"):
        result = dt.run(study(8, app=app))
    analysis.write_report(result, tmp_path / "a.html")
    assert "11.7% of that" in (tmp_path / "a.html").read_text()


def test_the_command_tells_what_was_found(tmp_path):
    traced(tmp_path / "a", *pencils(4, 2))
    said = detour("trace", "info", tmp_path / "a", "--ranks", "72").stdout
    assert "4 x 2, open, from the communicators" in said
    assert "a grid of 9 x 8 on 72 ranks" in said
    assert "communicator 1  4 of 2 ranks; grows with the grid, to 8" in said
    study(48, app=dt.MPITrace(tmp_path / "a")).to_file(tmp_path / "a.toml")
    found = json.loads(detour("trace", "info", tmp_path / "a.toml", "--json").stdout)
    assert (found["grown"], found["measured"], found["replayed"]) == ([8, 6], 3e-3, 3e-3)


@pytest.mark.parametrize(
    ("name", "count", "warns"), [("Comm_dup", 10, False), ("Comm_dup", 11, True), ("Put", 1, True)]
)
def test_calls_that_are_not_modelled_are_named_unless_they_only_set_up(
    tmp_path, name, count, warns
):
    def program(rank):
        rank.lines.append(f"unmodelled MPI_{name} {count}")
        rank.collective("Barrier")

    said = traced(tmp_path / "a", 2, program).info().warnings
    assert [f"MPI_{name} ({2 * count})" in each for each in said] == [True] * warns
