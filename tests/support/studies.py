"""Short ways to write the experiments that many tests share."""

import detour as dt

FREE = dt.LogGOPS(L=0, o=0, g=0, G=0)
USUAL = dt.LogGOPS(L="2.5us", o="1.5us", g="1us", G="0.1ns")
# The row CNL of Table III in Hoefler, Schneider and Lumsdaine (SC'10).
CNL = dt.LogGOPS(L="4.77us", o="2.87us", g="2.04us", G="2.67ns")
ANALYTICS = dt.Enclave("analytics", work=dt.Periodic(period="5s", duration="122ms"))


def study(
    ranks=4, compute="1ms", iterations=5, *, network=FREE, sync=None, cores=1, app=None, **more
):
    machine = dt.Machine(ranks // cores, ranks_per_node=cores, network=network)
    return dt.Experiment(machine, app or dt.BSP(compute, iterations, sync or dt.Barrier()), **more)


def ps(count):
    return f"{count}ps"


def netgauge(rows, footer=True):
    """A noise file in Netgauge's layout, from rows of nanoseconds."""
    head = "# Benchmark Method: selfish\n# Selfish Benchmark\n# Time [ns]\tselfish duration [ns]\n"
    body = "".join(f"{start:.2f}\t{duration:.2f}\n" for start, duration in rows)
    foot = "# CPU overhead due to noise: 0.10%\n# Measurement period: 0.01 s\n"
    return head + body + (foot if footer else "")


def comparable(outcome):
    """An engine's outcome, with its own labels of messages turned into partners."""
    timeline = dt.Timeline._of((), outcome[3])
    return [part.tolist() for part in (*outcome[:3], timeline.rows, timeline._messages)], outcome[4]


def same(a, b):
    """Whether two results agree bit for bit."""
    return (
        a.runtime == b.runtime
        and a.baseline == b.baseline
        and all(
            getattr(a._measured, key).tolist() == getattr(b._measured, key).tolist()
            for key in ("finish_times", "stolen_time", "intervals")
        )
        and repr(a.enclaves) == repr(b.enclaves)
    )
