"""A whole `analyze` or `bifurcate` process, against one that only imports JAX and SymPy."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from timing import VERSUS, table, timed, versus

PROBLEM = ["(x^2-1)(x^2-9) + alpha*x*y - (y^2-1)(y^2-9)", "--method", "egm", "--step", "0.002"]
COMMANDS = {
    "imports": ["-c", "import jax, sympy"],
    "analyze": ["-m", "saddlescope", "analyze", *PROBLEM, "--set", "alpha=200"],
    "bifurcate": ["-m", "saddlescope", "bifurcate", *PROBLEM, "--vary", "alpha=100:500"],
}
ANSWERS = {"analyze": ["attract"], "bifurcate": ["142.8", "161.68", "450.62"]}
ROUNDS = 7


def main() -> None:
    with TemporaryDirectory() as cache:
        # Both sides run from cached bytecode, as installed packages do. The first round writes it.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        times: dict[str, list[float]] = {name: [] for name in COMMANDS}
        for _ in range(1 + ROUNDS):
            for name, command in COMMANDS.items():
                seconds, text = timed(
                    partial(subprocess.check_output, [sys.executable, *command], env=environment, text=True)
                )
                assert all(answer in text for answer in ANSWERS.get(name, [])), text
                times[name].append(seconds)
    imports = min(times["imports"][1:])
    rows = [[name, *versus(min(times[name][1:]), imports, 2)] for name in ANSWERS]
    table(["against `import jax, sympy`", *VERSUS], rows)


if __name__ == "__main__":
    main()
