"""Spares the tests' own SST configurations the imports that run_plan.py spares detour's."""

import sys

sys.modules.update(dict.fromkeys(("networkx", "sympy")))
