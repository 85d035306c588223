"""`analyze` on dense bilinear games: 50 x 50 against an earlier commit, and 1,000 x 1,000 against NumPy's `eigvals`.

Usage: matrices.py [COMMIT]. Each reading is the CPU time of a first call, in a process of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
from timing import VERSUS, table, versus

ROOT = Path(__file__).parent.parent
STEP = 0.1
VERDICTS = {"gda": "unstable", "agda": "neutral", "egm": "attracting"}


def coupling(size: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(size, size)) / size**0.5


def analysis(size: int, methods: str, typed: bool) -> float:
    """Before formulas had matrices, the game was given as a function."""
    import saddlescope as ss

    matrix = coupling(size)
    analyze, game_type = ss.analyze, ss.Game
    chosen = [getattr(ss.methods, name.upper())(step=STEP) for name in methods.split(",")]
    began = process_time()
    if typed:
        game = game_type.from_formula("x'Ay", {"A": matrix})
    else:
        game = game_type.from_function(lambda x, y: x @ matrix @ y, np.ones(size), np.ones(size))
    (point,) = analyze(game, chosen).points
    seconds = process_time() - began

    sizes = STEP * np.linalg.svd(matrix, compute_uv=False)
    radii = {"gda": np.hypot(1, sizes[0]), "agda": 1, "egm": np.sqrt(1 - sizes**2 + sizes**4).max()}
    for name, found in point.methods.items():
        assert found.verdict == VERDICTS[name] and abs(found.spectral_radius - radii[name]) < 1e-12
    return seconds


def eigenvalues(size: int) -> float:
    matrix = coupling(size)
    jacobian = np.block([[0 * matrix, matrix], [-matrix.T, 0 * matrix]])
    began = process_time()
    np.linalg.eigvals(jacobian)
    return process_time() - began


def reading(root: Path | str, *call: object) -> float:
    command = [sys.executable, __file__, "--call", json.dumps(call)]
    return float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": f"{root}/src"}))


def main(commit: str = "b508c4c") -> None:
    rows = []
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for methods in ("egm", "gda,agda,egm"):
            ours, theirs = reading(ROOT, "analysis", 50, methods, True), reading(folder, "analysis", 50, methods, False)
            rows.append([f"50 x 50, {methods}, against {commit}", *versus(ours, theirs, 10)])
    numpy = reading(ROOT, "eigenvalues", 1000)
    for methods in ("egm", "gda,agda,egm"):
        ours = reading(ROOT, "analysis", 1000, methods, True)
        rows.append([f"1,000 x 1,000, {methods}, against eigvals", *versus(ours, numpy, 1 / 5)])
    table(["game", *VERSUS], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        name, *arguments = json.loads(sys.argv[2])
        print({"analysis": analysis, "eigenvalues": eigenvalues}[name](*arguments))
    else:
        main(*sys.argv[1:])
