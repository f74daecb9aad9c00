"""Several traces or schedules in a row, against closed forms and against joining them by hand."""

import random
import re

import pytest
from support.on_sst import merlin
from support.schedules import PING, random_schedule
from support.small_traces import written_trace
from support.studies import FREE, USUAL, same, study

import detour as dt
from detour._base import resources

PLAIN = dt.LogGOPS("10us", "1us", 0, 0, S=100)
NOISE = [dt.Periodic("37us", "9us")]
ENGINES = ["embedded", pytest.param("sst", marks=pytest.mark.sst)]


def goal(path, *ranks):
    blocks = "".join(
        f"rank {r} {{\n" + "\n".join(ops.split("; ")) + "\n}\n" for r, ops in enumerate(ranks)
    )
    path.write_text(f"num_ranks {len(ranks)}\n{blocks}")
    return dt.Goal(path)


def trace(folder, *ranks, **options):
    return dt.MPITrace(written_trace(folder, ranks), **options)


def run(app, engine="embedded", network=PLAIN, ranks=None, **more):
    ranks = ranks or app.ranks
    if engine == "sst":
        return dt.run(merlin(ranks, app=app, **more), baseline=False)
    return dt.run(study(ranks, app=app, network=network, **more), baseline=False)


def microseconds(*parts, **more):
    return (run(dt.Series(parts), **more)._measured.finish_times / 10**6).tolist()


def computing(path, kind, *times):
    if kind is dt.Goal:
        return goal(path, *(f"calc {1000 * time}" if time else "" for time in times))
    # The reader refuses ranks that never communicate.
    return trace(path, *([(time, "Barrier c 0 0 0 0")] for time in times), collectives=False)


@pytest.mark.parametrize("kind", [dt.Goal, dt.MPITrace])
def test_no_rank_waits_for_another_between_parts(kind, tmp_path):
    a, b = computing(tmp_path / "a", kind, 70, 10, 0), computing(tmp_path / "b", kind, 0, 50, 0)
    assert microseconds(a, b, a, b, b) == [140, 170, 0]


@pytest.mark.parametrize("kind", [dt.Goal, dt.MPITrace])
def test_the_noise_runs_on(kind, tmp_path):
    short, whole = computing(tmp_path / "a", kind, 5, 5), computing(tmp_path / "b", kind, 500, 500)
    assert same(run(dt.Series([short] * 100), noise=NOISE), run(whole, noise=NOISE))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", [dt.Goal, dt.MPITrace])
def test_a_wildcard_leaves_the_next_parts_message_alone(kind, engine, tmp_path):
    """Rank 2's message comes at once, and rank 1's after 500 us. Then rank 0 works for 1,000."""
    if kind is dt.Goal:
        taking = "r: recv 1b from -1 tag -1; c: calc 1000000; c requires r"
        late = "c: calc 500000; s: send 1b to 0 tag 4; s requires c"
        first = goal(tmp_path / "a", taking, late, "")
        second = goal(tmp_path / "b", "recv 1b from -1 tag 4", "", "send 1b to 0 tag 4")
    else:
        receive, send = "Recv r 0 -1 -1 1 0", "Send s 0 0 4 1 0"
        first = trace(tmp_path / "a", [(0, receive), (1000, "Finalize")], [(500, send)], [])
        second = trace(tmp_path / "b", [(0, receive)], [], [(0, send)])
    times = microseconds(first, second, engine=engine)
    assert times == pytest.approx([1512, 501, 1], abs=1 if engine == "embedded" else 10)


def test_a_part_ends_on_all_of_a_ranks_cpus(tmp_path):
    first = goal(tmp_path / "a", "calc 1000 cpu 0; calc 9000 cpu 1")
    second = goal(tmp_path / "b", "calc 4000 cpu 0; calc 2000 cpu 2")
    assert microseconds(first, second, second) == [17]


def test_a_part_ends_with_a_receive_that_others_only_follow(tmp_path):
    early = "r: recv 1b from 1 tag 0; c: calc 1000; c irequires r"
    first = goal(tmp_path / "a", early, "c: calc 50000; s: send 1b to 0 tag 0; s requires c")
    assert microseconds(first, goal(tmp_path / "b", "calc 100000", "")) == [162, 51]


def test_a_send_that_nobody_waits_for_completes_no_request_of_the_next_part(tmp_path):
    first = trace(tmp_path / "a", [(0, "Isend s 0 1 0 500 1")], [(50, "Recv r 0 0 0 500 0")])
    second = trace(tmp_path / "b", [(0, "Recv r 0 1 0 1 0")], [(300, "Send s 0 0 0 1 0")])
    assert microseconds(first, second) == [363, 352]


def joined_schedule(texts):
    """Each operation requires a joint before its part, and the next joint requires it."""
    blocks = [[] for _ in range(4)]
    for part, text in enumerate(texts):
        text = re.sub(r"\bl(\d+)", rf"p{part}l\1", text)
        text = re.sub(r"tag (\d+)", rf"tag {part + 1}00\1", text)
        for lines, own in zip(blocks, re.findall(r"\{\n(.*?)\}", text, re.DOTALL), strict=True):
            labels = re.findall(r"(\w+):", own)
            lines += own.splitlines()
            if part:
                lines += [f"{label} requires j{part - 1}" for label in labels]
            if part < len(texts) - 1:
                lines += [f"j{part}: calc 0", *(f"j{part} requires {label}" for label in labels)]
    return ["; ".join(lines) for lines in blocks]


@pytest.mark.parametrize(
    ("engine", "seed"),
    [*(("embedded", seed) for seed in range(12)), pytest.param("sst", 0, marks=pytest.mark.sst)],
)
def test_schedules_run_as_if_joined_by_hand(engine, seed, tmp_path):
    draws = random.Random(seed)
    texts = {name: random_schedule(draws, 1, [1, 90, 70000]) for name in "abc"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    series = dt.Series([dt.Goal(tmp_path / name) for name in "abac"])
    by_hand = goal(tmp_path / "all", *joined_schedule([texts[name] for name in "abac"]))
    expected = run(by_hand, engine, USUAL, noise=NOISE)
    assert same(run(series, engine, USUAL, noise=NOISE), expected)
    if engine == "embedded":
        series.to_goal(tmp_path / "out.goal", 4)
        assert same(run(dt.Goal(tmp_path / "out.goal"), engine, USUAL, noise=NOISE), expected)


def random_calls(draws):
    """Of four ranks, with {0} for the communicator."""
    ranks = [[] for _ in range(4)]
    for _ in range(6):
        shift, size = draws.randrange(1, 4), draws.choice([8, 70000])
        any_source = draws.random() < 0.3
        collective = draws.choice(["", "Allreduce", "Iallreduce"])
        for rank, calls in enumerate(ranks):
            source = (rank - shift) % 4
            steps = [f"Iallreduce c {{0}} 0 {size} 3"] * (collective == "Iallreduce")
            steps += [
                f"Irecv r {{0}} {-1 if any_source else source} {shift} {size} 1",
                f"Isend s {{0}} {(rank + shift) % 4} {shift} {size} 2",
                f"Waitall w 1 {source} {shift} {size} w 2 0 0 0",
            ]
            if collective:
                steps.append("Allreduce c {0} 0 8 0" if collective[0] == "A" else "Wait w 3 0 0 0")
            calls += [(draws.choice([0, 3, 40]), step) for step in steps]
    return ranks


@pytest.mark.parametrize(
    ("engine", "seed"),
    [*(("embedded", seed) for seed in range(8)), pytest.param("sst", 0, marks=pytest.mark.sst)],
)
def test_traces_run_as_if_joined_by_hand(engine, seed, tmp_path):
    """By hand, each part has a copy of the world's communicator."""
    draws = random.Random(seed)
    calls = {name: random_calls(draws) for name in "ab"}

    def on(communicator, ranks):
        return [[(before, call.format(communicator)) for before, call in own] for own in ranks]

    series = dt.Series([trace(tmp_path / name, *on(0, calls[name])) for name in "aba"])
    parts = [on(number, calls[name]) for number, name in enumerate("aba", 1)]
    joined = [[call for part in parts for call in part[rank]] for rank in range(4)]
    heading = "".join(f"communicator {number} 0 1 2 3\n" for number in (1, 2, 3))
    by_hand = dt.MPITrace(written_trace(tmp_path / "all", joined, heading=heading))
    assert same(*(run(app, engine, USUAL, noise=NOISE) for app in (series, by_hand)))
    if engine == "embedded":
        for name, app in (("series.goal", series), ("hand.goal", by_hand)):
            app.to_goal(tmp_path / name, 4)
        exported = (dt.Goal(tmp_path / name) for name in ("series.goal", "hand.goal"))
        assert same(*(run(app, network=USUAL) for app in exported))


@pytest.mark.parametrize("engine", ENGINES)
def test_each_trace_keeps_its_own_options_and_grows_on_its_own(engine, tmp_path):
    late = trace(tmp_path / "a", [(0, "Barrier c 0 0 0 0")], [(1000, "Barrier c 0 0 0 0")])
    alone = late.replace(collectives=False)
    series = [late, computing(tmp_path / "b", dt.MPITrace, 200), alone]
    times = microseconds(*series, engine=engine, network=FREE, ranks=4)
    assert times == pytest.approx([1200, 2200] * 2, abs=0 if engine == "embedded" else 15)


def test_an_error_names_the_parts_file_and_line(tmp_path):
    """Nor does the next part take the message that this one leaves over."""
    quiet = computing(tmp_path / "q", dt.Goal, 1, 1)
    sends = goal(tmp_path / "s.goal", "calc 1; send 1b to 1 tag 5", "")
    takes = goal(tmp_path / "t.goal", "", "calc 1; recv 1b from 0 tag 5")
    with pytest.raises(dt.DetourError) as caught:
        microseconds(quiet, sends, takes)
    assert "t.goal:7: rank 1 waits for ever for a message from rank 0 with tag 5" in str(
        caught.value
    )
    assert "s.goal:4: rank 0 sends a message that rank 1 never receives" in str(caught.value)

    quiet = computing(tmp_path / "quiet", dt.MPITrace, 1, 1)
    sends = trace(tmp_path / "s", [(0, "Send s 0 1 5 1 0")], [])
    takes = trace(tmp_path / "t", [], [(0, "Recv r 0 0 5 1 0")])
    with pytest.raises(dt.DetourError) as caught:
        microseconds(quiet, sends, takes)
    assert "t/rank-1.txt:2: rank 1 waits for ever" in str(caught.value)
    assert "s/rank-0.txt:2: rank 0 sends a message" in str(caught.value)
    stuck = trace(tmp_path / "i", [(0, "Ibarrier c 0 0 0 1"), (0, "Wait w 1 0 0 0")], [])
    with pytest.raises(dt.DetourError) as caught:
        microseconds(quiet, stuck)
    assert "i/rank-0.txt:" in str(caught.value)
    assert "quiet" not in str(caught.value)


def test_a_part_that_does_not_fit_the_machine_is_named(tmp_path):
    for kind in (dt.Goal, dt.MPITrace):
        two = computing(tmp_path / f"two{kind.__name__}", kind, 1, 1)
        three = computing(tmp_path / f"three{kind.__name__}", kind, 1, 1, 1)
        with pytest.raises(dt.DetourError, match=f"three{kind.__name__}"):
            microseconds(two, three, ranks=2)


def test_a_series_that_memory_cannot_hold_is_refused(monkeypatch, tmp_path):
    long = goal(tmp_path / "a", "; ".join(["calc 1"] * 20_000))
    monkeypatch.setattr(resources, "free_memory", lambda: 2**27)
    with pytest.raises(dt.DetourError, match=r"app\.parts: .*Give fewer"):
        microseconds(*[long] * 2000)


def test_a_warning_names_its_part_once(tmp_path):
    plain = computing(tmp_path / "plain", dt.MPITrace, 1)
    odd = dt.MPITrace(written_trace(tmp_path / "odd", [[]], heading="unmodelled MPI_Put 3"))
    with pytest.warns(dt.DetourWarning) as caught:
        run(dt.Series([odd, plain, odd]))
    [said] = (str(each.message) for each in caught)
    assert re.match(r"app: \S*/odd: these calls are not modelled.*MPI_Put \(3\)", said)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "parts: there are none"),
        ([dt.Goal("a"), dt.MPITrace("b")], r"parts\[1\]: .*only one kind.*to_goal"),
        ([dt.Goal("a"), dt.BSP("1ms", 1)], r"parts\[1\]: BSP cannot be a part.*to_goal"),
        ([dt.Series([dt.Goal("a")])], "cannot hold another"),
        (["setup", "solve"], r"parts\[0\]: 'setup' is only a name"),
        ([{"path": "a"}], r"parts\[0\].kind: it is missing. Give one of: MPITrace, Goal\."),
        (dt.Goal("a"), "is no list"),
    ],
)
def test_bad_parts_are_refused(parts, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.Series(parts)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("from 0 tag 3", "from 0 tag -1", ":8: rank 1 receives any tag"),
        ("1000", "1 cpu 1", ":3: rank 0 uses"),
    ],
)
def test_an_export_that_would_mix_the_parts_is_refused(old, new, cause, tmp_path):
    (tmp_path / "a.goal").write_text(PING.replace(old, new))
    with pytest.raises(dt.DetourError, match=f"a.goal{cause}"):
        dt.Series([dt.Goal(tmp_path / "a.goal")] * 2).to_goal(tmp_path / "out.goal", 2)
