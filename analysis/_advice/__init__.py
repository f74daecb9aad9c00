"""Which scheduler keeps an application within a tolerated slowdown, and at what price."""

from detour.analysis._advice.answer import Advice
from detour.analysis._advice.options import advise

__all__ = ["Advice", "advise"]
