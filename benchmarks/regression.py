"""The start-up, basin and trajectory benchmarks of this checkout, against those of an earlier commit.

Usage: regression.py COMMIT. The two take turns, each in a process of its own, and the best time of each counts.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import duration, table, timed

ROOT = Path(__file__).parent.parent
ROUNDS = 15


def jobs() -> dict:
    import basins
    import startup

    import saddlescope as ss

    def process(arguments: list[str]) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    found = {f"{verb} process": partial(process, startup.COMMANDS[verb]) for verb in ("analyze", "bifurcate")}
    found |= {f"basins {case.name}": basins.our_map(case) for case in basins.TARGETED + basins.UNTUNED}
    for name in ("quartic-super", "gan-2d"):
        game = ss.Game.from_catalog(name)
        found |= {f"{name}, {steps:,} steps": partial(ss.run, game, steps=steps) for steps in (10**5, 10**6, 5 * 10**6)}
    return found


def serve() -> None:
    """Time the job that each line of input names."""
    own = jobs()
    print(*own, sep=";", flush=True)
    for line in sys.stdin:
        print(timed(own[line.strip()])[0], flush=True)


def main(commit: str) -> None:
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        sides = [
            subprocess.Popen([sys.executable, __file__], env=cached | {"PYTHONPATH": f"{root}/src"}, **pipes)
            for root in (ROOT, folder)
        ]

        def seconds(side: subprocess.Popen, name: str) -> float:
            print(name, file=side.stdin, flush=True)
            return float(side.stdout.readline())

        names, _ = (side.stdout.readline().strip().split(";") for side in sides)
        rows = []
        for name in names:
            now, then = map(min, zip(*([seconds(side, name) for side in sides] for _ in range(ROUNDS)), strict=True))
            rows.append([name, duration(now), duration(then), f"{now / then:.2f}"])
        for side in sides:
            side.communicate()
    table(["job", "now", commit, "ratio"], rows)


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] else serve()
