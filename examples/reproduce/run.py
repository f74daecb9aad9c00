"""Reproduces the papers' main results: `python examples/reproduce/run.py [FOLDER] [--quick]`.

It prints the tables and draws the plots into the folder. docs/models/reproduced.md explains them.
"""

import gainaru
import hoefler
import legion
import mondragon_edf
import mondragon_extremes
import mondragon_sharing
from common import start

SCRIPTS = (mondragon_sharing, mondragon_extremes, mondragon_edf, hoefler, gainaru, legion)

if __name__ == "__main__":
    start(*(script.main for script in SCRIPTS))
