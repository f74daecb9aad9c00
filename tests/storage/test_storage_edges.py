"""The file system at extreme scales, and beside the analyses of a run."""

import pytest

import detour as dt
from detour import analysis, storage

PLATFORM = storage.Platform(64, "1GB/s", "5GB/s")


def writing(every, jobs=()):
    return dt.Experiment(
        dt.Machine(16, network=dt.LogGOPS(0, 0, 0, 0)),
        dt.BSP("1s", 100, output=dt.Output("2GB", every=every)),
        storage=storage.FileSystem(PLATFORM, jobs),
    )


def test_tiny_transfers_at_late_times_lose_no_bytes_and_beat_no_limit():
    jobs = [
        storage.Job(10, 0, "1B", 5, release="50d"),
        storage.Job(10, "1us", "1kB", 1000, release="50d"),
        storage.Job(10, "100d", "1kB", 1000),
    ]
    result = storage.simulate(PLATFORM, jobs)
    assert list(result.volumes) == [5, 1e6, 1e6]
    assert result.slowdowns.min() >= 1
    assert result.efficiency <= result.upper_limit


def test_a_transfer_that_never_ends_is_an_error():
    with pytest.raises(dt.DetourError, match="never ends"):
        storage.simulate(storage.Platform(4, 1e-300, 1e-300), [storage.Job(3, 1, "1PB", 5)])


def test_an_application_that_never_gets_to_write_computes_throughout():
    with pytest.warns(dt.DetourWarning, match="before its first Output"):
        result = dt.run(writing(200, [storage.Job(48, "10s", "50GB", 3)]))
    assert result.storage.efficiency == pytest.approx((16 * 1 + 48 * 0.5) / 64)
    assert list(result.storage.finish_times) == pytest.approx([100, 60])


@pytest.mark.parametrize("jobs", [(), [storage.Job(48, "10s", "50GB", 10)]])
def test_advice_agrees_with_a_run_that_writes(jobs):
    study = writing(20, jobs).replace(enclaves=[dt.Enclave("a", dt.Periodic("5s", "122ms"))])
    option = analysis.advise(study, tolerance="5%", workers=1).options["space_shared"]
    truth = dt.run(study.replace(scheduler=option.scheduler))
    assert option.slowdown == pytest.approx(truth.slowdown)


def test_a_prediction_counts_the_bytes_of_more_ranks_or_says_that_it_does_not():
    result = dt.run(writing(20))
    assert analysis.predict(result, 64).runtime == pytest.approx(100 + 5 * 128 / 5)
    with pytest.warns(dt.DetourWarning) as said:
        assert analysis.predict(result, 64, method="gev").baseline is None
    assert any("more ranks write more" in str(each.message) for each in said)
    with pytest.raises(dt.DetourError, match=r"^ranks: .* the platform has 64"):
        analysis.predict(result, 2**24)


def test_an_application_keeps_its_nodes_after_its_last_transfer():
    late = storage.Job(60, 1, "1GB", 2, release="80s")
    with pytest.raises(dt.DetourError, match="76 nodes at once"):
        dt.run(writing(60, [late]))
    assert dt.run(writing(60, [late.replace(release="110s")])).slowdown == 1


def test_the_report_of_a_study_of_years_has_its_close_up(tmp_path):
    result = storage.simulate(PLATFORM, [storage.Job(10, "10d", "1PB", 1000)])
    analysis.write_report(result, tmp_path / "io.html")
    assert "The first " in (tmp_path / "io.html").read_text()


def test_the_iterations_after_the_last_output_count():
    # Ten iterations of 1 s. After the sixth, a write of 1 s meets an equal one of another job.
    other = storage.Job(1, compute="6s", volume="1GB", instances=1)
    study = dt.Experiment(
        dt.Machine(1, network=dt.LogGOPS(0, 0, 0, 0)),
        dt.BSP("1s", 10, output=dt.Output("1GB", every=6)),
        storage=storage.FileSystem(storage.Platform(2, "1GB/s", "1GB/s"), [other], "fair", 0),
    )
    result = dt.run(study)
    assert result.storage.slowdowns[0] == pytest.approx(12 / 11) == result.slowdown
    assert result.storage.efficiency == pytest.approx((10 / 12 + 6 / 8) / 2)
