"""Synthetic stand-ins for the traces in Table 3.1 of Mondragon's dissertation (2016).

The traces are not public. These have their means and so their shares, but not their tails, which
are what costs time at scale.
"""

from detour._model.sources import Bursts, Poisson, Source


def _analytics(mean_period: float, duration: float, bursts: bool) -> Source:
    if not bursts:
        return Poisson(f"{mean_period}us", f"{duration}us")
    pieces = round(5e6 / mean_period)
    return Bursts(f"{round(pieces * mean_period, 1)}us", pieces, f"{duration}us", "10us")


def predata(*, bursts: bool = True) -> Source:
    """Synthetic: PreDatA beside GTC, 460.2 µs every 18.9 ms on average, from Table 3.1.

    Args:
        bursts: Whether the pieces of about 5 s come together, as the dissertation's section 1.3
            describes. The 10 µs between them are an assumption. Otherwise they come at random.
    """
    return _analytics(18_904.8, 460.2, bursts)


def bonds(*, bursts: bool = True) -> Source:
    """Synthetic: Bonds beside LAMMPS, 722.5 µs every 25.8 ms on average, from Table 3.1.

    Args:
        bursts: As for `predata`. For Bonds the 5 s are an assumption too.
    """
    return _analytics(25_810.4, 722.5, bursts)


def volta_noise() -> Source:
    """Synthetic: OS noise on Volta, a Cray XC30, with the means of Table 3.1."""
    return Poisson("316.2us", "14us")


def chester_noise() -> Source:
    """Synthetic: OS noise on Chester, a Cray XK7, with the means of Table 3.1."""
    return Poisson("2282.6us", "1.5us")


def redsky_noise() -> Source:
    """Synthetic: OS noise on RedSky, a SunBlade x6275 cluster, with the means of Table 3.1."""
    return Poisson("435.5us", "2.7us")


def muzia_noise() -> Source:
    """Synthetic: OS noise on Muzia, a Cray XE6, with the means of Table 3.1."""
    return Poisson("3979.5us", "1.5us")
