"""Every verb on seeded dense games of 2, 10 and 50 variables, at its defaults and at ten times the work.

Arguments pick the rows and sizes, as in `python benchmarks/verbs.py analyze basins 50`.
"""

import os
import shlex
import subprocess
import sys
import tempfile

import numpy as np
from timing import duration, fresh, table, timed

from saddlescope.cli.grammar import parse
from saddlescope.cli.verbs import answer

SIZES = 2, 10, 50
JOBS = {
    "analyze": "analyze",
    "analyze, 10× box": "analyze --box -100:100",
    "ode": "ode",
    "run": "run --start START",
    "run, 1,000,000 steps": "run --start START --steps 1000000",
    "bifurcate": "bifurcate --vary a=-1:1",
    "bifurcate, 10× range": "bifurcate --vary a=-10:10",
    "cycles": "cycles",
    "cycles along a range": "cycles --vary a=-1:1",
    "basins": "basins --resolution 128",
    "basins, 10× starts": "basins --resolution 405",
    "phase": "phase --vary a=-1:1 --vary step=0.005:0.05 --resolution 32",
    "phase, 10× cells": "phase --vary a=-1:1 --vary step=0.005:0.05 --resolution 101",
    "certify": "certify --set a=1",
    "report": "report --out PAGE",
}


def formula(size: int) -> str:
    """Its origin attracts for large a, and sheds a cycle as a falls. The first pair is the least damped."""
    random, n = np.random.default_rng(size), size // 2
    coupling = random.normal(size=(n, n)) / n**0.5 / 2 + np.diag(random.uniform(2, 4, n))
    own = [f"({f'a + {2 + i % 3}' if i else 'a'})(x{i}^2 - y{i}^2)/2 + (x{i}^4 - y{i}^4)/40" for i in range(n)]
    return " + ".join(own + [f"{value:.3f} x{i} y{j}" for (i, j), value in np.ndenumerate(coupling)])


def arguments(job: str, size: int, folder: str) -> list[str]:
    job = job.replace("START", ",".join(["0.5"] * size)).replace("PAGE", f"{folder}/page.html")
    verb, *options = shlex.split(job)
    value = [] if "--set" in options else ["--set", "a=-0.7"]
    return [verb, formula(size), "--method", "egm", "--step", "0.02", *value, *options]


def in_python(job: str, size: int) -> float:
    """The library's call alone. A smaller game has loaded the libraries, but this one is yet to be compiled."""
    return [timed(lambda n=n: answer(parse(arguments(job, n, ""))))[0] for n in (4, size)][-1]


def as_command(words: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, "-m", "saddlescope", *words], stdout=quiet, stderr=quiet)
    seconds, (_, status, usage) = timed(lambda: os.wait4(process.pid, 0))
    assert status == 0, words[0]
    return seconds, usage.ru_maxrss / 1024


def cell(job: str, size: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        words = arguments(job, size, folder)
        seconds, megabytes = as_command(words)
        return f"{duration(seconds)}, {duration(fresh(in_python, job, size))}, {megabytes:.0f} MB"


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:] if word.isdigit()] or SIZES
    verbs = {word for word in sys.argv[1:] if not word.isdigit()}
    jobs = {name: job for name, job in JOBS.items() if not verbs or job.split()[0] in verbs}
    heading = ["command, Python, memory", *(f"{size} variables" for size in sizes)]
    table(heading, [[name, *(cell(job, size) for size in sizes)] for name, job in jobs.items()])
