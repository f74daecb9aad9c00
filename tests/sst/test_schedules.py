"""GOAL schedules on Merlin."""

import pytest
from support.on_sst import merlin
from support.schedules import PING, written

import detour as dt

pytestmark = pytest.mark.sst


def runtime(tmp_path, text):
    app = dt.Goal(written(tmp_path, text))
    return dt.run(merlin(app.ranks, app=app)).runtime


def two_messages(early, late, wanted):
    """Rank 1 computes for 1 ms once it has the message `wanted`. `late` is sent after 1 ms."""
    return (
        f"num_ranks 2\nrank 0 {{\na: send 8b to 1 tag {early}\nb: calc 1000000\nb irequires a\n"
        f"c: send 8b to 1 tag {late}\nc requires b\n}}\nrank 1 {{\nr: recv 8b from 0 tag {wanted}\n"
        "w: calc 1000000\nw requires r\ns: recv 8b from -1 tag -1\ns requires w\n}\n"
    )


@pytest.mark.parametrize(
    ("early", "late", "wanted", "milliseconds"),
    [
        (5, 2**32 + 5, 2**32 + 5, 2),
        (2**63, 2**64 - 2, 2**64 - 2, 2),
        (3010002000, 5, 3010002000, 1),
        (2**63, 5, 2**64 - 1, 1),
    ],
)
def test_all_bits_of_a_tag_count(tmp_path, early, late, wanted, milliseconds):
    found = runtime(tmp_path, two_messages(early, late, wanted))
    assert found == pytest.approx(milliseconds / 1000, rel=0.02)


def test_a_deadlock_names_the_rank_that_waits(tmp_path):
    with pytest.raises(dt.DetourError, match=r"a.goal:8: rank 1 waits .* from rank 0 with tag 4"):
        runtime(tmp_path, PING.replace("0 tag 3", "0 tag 4"))


def test_so_does_one_that_only_this_network_brings_about(tmp_path):
    """The small message overtakes the large one, and the wildcard takes it."""
    text = (
        "num_ranks 3\nrank 0 {\na: recv 8b from -1\nb: recv 8b from 2\nb requires a\n}\n"
        "rank 1 {\nsend 2000000b to 0\n}\n"
        "rank 2 {\nc: calc 5000\ns: send 8b to 0\ns requires c\n}\n"
    )
    with pytest.raises(
        dt.DetourError, match=r"rank 0 in a recv with rank 2\nThe schedule deadlocks"
    ):
        runtime(tmp_path, text)
