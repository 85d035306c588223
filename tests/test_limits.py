"""Input past a limit is refused, and no input ends in a traceback."""

import subprocess
import sys

import numpy as np
import pytest

DENSE = "+".join(f"{i + j / 7 + 1:.2f} x{i} y{j}" + f" + x{i}^4" * (i == j) for i in range(25) for j in range(25))
PAST_A_LIMIT = [
    ("analyze " + "(" * 5000 + "xy" + ")" * 5000, "100 deep"),
    ("analyze " + "+".join(f"x{i}*y{i}" for i in range(51)), "102 variables"),
    ("ode xy+" + "+".join(f"a{i}*x" for i in range(6000)), "6,000 parameters"),
    ("analyze 1e999999999xy", "double precision"),
    (f"ode {DENSE.replace(' + ', '+').replace(' ', '*')} --method egm --order 8", "Lower its order"),
    ("analyze gan-2d --method lookahead(k=100,inner=lookahead(k=100,inner=lookahead(k=100)))", "5,000 times"),
    ("run gan-2d --steps 1e12", "200,000,000"),
    ("run gan-2d --steps 5e7 --method gda,agda,egm", "200,000,000"),
    ("basins gan-2d --resolution 1e6", "8,192"),
    ("basins gan-2d --resolution 8192 --method gda,agda,egm", "over all methods"),
    ("basins gan-2d --samples 1e9", "number of samples"),
    ("phase gan-2d --vary alpha=0:1 --vary step=0:1 --resolution 4096 --method gda,agda,egm", "over all methods"),
    ("cycles gan-2d --vary alpha=0:1 --resolution 1e5", "1,000"),
    ("run gan-2d --steps 1e8", "not enough memory"),
]
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from saddlescope.cli.main import main
sys.exit(main())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(("command", "message"), PAST_A_LIMIT, ids=[message for _, message in PAST_A_LIMIT])
def test_refused_under_a_cap_on_memory_and_time(command, message):
    done = subprocess.run([sys.executable, "-c", CAPPED, *command.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_fuzzed_options_give_an_answer_or_one_message(cli):
    random = np.random.default_rng(0)
    problems = [
        "xy",
        "x^3-y^2",
        "log(x)+xy",
        "1/(xy)",
        "|x|-|y|",
        "a x y+exp(x^2)",
        "sqrt(-1-x^2)+y",
        "0x+0y",
        "tan(xy)",
        "x^y",
    ]
    values = {
        "--method": ["gda", "agda,flow", "adam", "ridge", "ppm", "lookahead(k=2)", "egplus(", "", "momentum(beta=1)"],
        "--step": ["0.1", "1", "1e300", "1e-300", "-1", "x"],
        "--start": ["1,1", "0,0", "1e200,-1", "1", ""],
        "--ratio": ["3", "1e-30", "0"],
        "--box": ["0:1", "-1e99:1e99", "1:1", "0:1e-200", "0:1,2:3,4:5"],
        "--bounds": ["y=0:inf", "x=:1", "z=0:1", "x=1:0"],
        "--order": ["0", "2", "1.5"],
    }
    extras = {
        "analyze": [],
        "run": ["--budget", "3000"],
        "ode": [],
        "bifurcate": ["--vary", "ratio=0:2"],
        "basins": ["--resolution", "3", "--budget", "300"],
        "cycles": ["--model", "ode"],
        "phase": ["--vary", "ratio=0:2", "--vary", "step=0:1", "--resolution", "2", "--budget", "300"],
        "certify": ["--seconds", "0.01"],
        "cloud": [],
    }
    answered = 0
    for _ in range(150):
        verb, problem = random.choice(list(extras)), random.choice(problems)
        options = [verb, problem, *extras[verb], *["--set", "a=2"] * problem.startswith("a")]
        for i, (name, choices) in enumerate(values.items()):
            if random.random() < (0.95 if i < 3 else 0.25):
                options += [name, choices[int(random.random() ** 2 * len(choices))]]
        status, output, error = cli(*options, *["--json"] * int(random.integers(2)))
        assert (status, bool(output), bool(error)) in ((0, True, False), (2, False, True)), options
        answered += not status
    assert answered > 50
