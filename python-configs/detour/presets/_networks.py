"""LogGOPS networks of real machines.

The figures are Table III of Hoefler, Schneider and Lumsdaine, "Characterizing the Influence of
System Noise on Large-Scale Applications by Simulation" (SC10). Like the paper, they take O as 0
and S as 65 kB, which are the defaults of `LogGOPS`.
"""

from detour._model.networks import LogGOPS


def chic() -> LogGOPS:
    """The CHiC cluster, from Table III of Hoefler and others (SC10)."""
    return LogGOPS(L="5.33us", o="0.77us", g="1.56us", G="1.25ns")


def altix() -> LogGOPS:
    """An SGI Altix, from Table III of Hoefler and others (SC10)."""
    return LogGOPS(L="1.64us", o="0.99us", g="0.90us", G="1.23ns")


def bgp_cnl() -> LogGOPS:
    """A Blue Gene/P: the row "CNL" in Table III of Hoefler and others (SC10)."""
    return LogGOPS(L="4.77us", o="2.87us", g="2.04us", G="2.67ns")


def bgp_zeptoos() -> LogGOPS:
    """A Blue Gene/P under ZeptoOS, from Table III of Hoefler and others (SC10)."""
    return LogGOPS(L="8.67us", o="3.42us", g="2.81us", G="2.69ns")


def xt4() -> LogGOPS:
    """Jaguar, a Cray XT4, from Table III of Hoefler and others (SC10)."""
    return LogGOPS(L="9.9us", o="1.75us", g="3.40us", G="0.58ns")
