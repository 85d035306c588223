import subprocess
import sys

import pytest
from PIL import Image

import saddlescope as ss

QUARTIC = "(x^2-1)(x^2-9) + alpha*x*y - (y^2-1)(y^2-9)"


def test_the_main_job_in_a_process_of_its_own():
    command = ["bifurcate", QUARTIC, "--method", "egm", "--step", "0.002", "--vary", "alpha=100:500"]
    output = subprocess.run([sys.executable, "-m", "saddlescope", *command], capture_output=True, check=True).stdout
    assert all(value in output for value in (b"142.8285686", b"161.6816933", b"450.6207164"))


def test_json_is_the_python_result(ask):
    game = ss.Game.from_formula(QUARTIC, {"alpha": 200})
    expected = ss.analyze(game, ss.methods.EGM(step=0.002)).to_dict()
    assert ask("analyze", QUARTIC, "--set", "α=200", "--method", "egm", "--step", "2e-3") == expected


def test_formulas_and_values_may_begin_with_a_minus_sign(ask):
    run = ask("run", "-y^2+a*x^2", "--set", "a=1/2", "--start", "-1,-2", "--box", "-4:4", "--step", 0.1)
    assert run["start"] == [-1, -2]
    assert {name: r["fate"] for name, r in run["runs"].items()} == dict.fromkeys(["gda", "agda", "egm"], "converges")


@pytest.mark.slow
def test_options_show_in_a_name_only_where_it_repeats(ask):
    runs = ask("run", "bilinear", "--method", "egplus(damping=0.5),egplus(damping=.25), lookahead(k=3, inner=egm)")
    assert list(runs["runs"]) == ["egplus(damping=0.5)", "egplus(damping=0.25)", "lookahead"]


@pytest.mark.slow
def test_keys_that_do_not_apply_are_null(ask):
    (point,) = ask("analyze", "x + y; y - x", "--as", "field", "--method", "ppm,adam", "--step", 0.1)["points"]
    assert point["kind"] is None
    assert point["methods"]["adam"]["ode_verdict"] is None
    assert point["methods"]["ppm"]["stable_steps"] == [[0, None]]


def test_a_game_and_a_method_from_a_file(ask, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import saddlescope as ss\nprint('loading')\n"
        "game = ss.Game.from_function(lambda x, y, k: k * x * y, 1.0, 1.0, {'k': 1})\n"
        "def damped(game, z, step, weight=0.5):\n    return -weight * step * game.field(z - step * game.field(z))\n"
    )
    file = tmp_path / "mine.py"
    answer = ask("analyze", f"{file}:game", "--set", "k=2", "--method", f"{file}:damped(weight=1)", "--step", 0.1)
    assert answer["points"][0]["methods"]["damped"]["stable_steps"] == [[0, pytest.approx(0.5)]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run xy --step 0.1 --start 1,2,3", "3 values"),
        ("run xy --step 0 --start 1,1", "positive"),
        ("run xy --step inf --start 1,1", "finite"),
        ("run xy --step nan --start 1,1", "must be a number"),
        ("run xy --step 0,1 --start 1,1", "must be a number"),
        ("run xy --method egm --start 1,1", "needs a step"),
        ("run xy --step 0.1", "needs a start"),
        ("run xy --step 0.1 --start 1,-1 --bounds y=0:", "outside the bounds"),
        ("analyze xy --method emg --step 1", "Did you mean egm"),
        ("analyze xy --method adam(beta1=1) --step 1", "below 1"),
        ("analyze xy --set step=1", "no such parameter"),
        ("analyze quartic-supr", "Did you mean quartic-super"),
        ("analyze xy --box 4:-4", "low to high"),
        ("analyze xy --norm 1,2;2,1", "positive definite"),
        ("analyze xy --order 99", "from 0 to 8"),
        ("analyze xy --plot picture.gif", "must end in"),
        ("analyze missing.py:game", "no file"),
        ("analyze x + y", "quotes"),
        ("analyze xy --stpe 1", "Did you mean --step"),
        ("bifurcate xy --step 1", "--vary"),
        ("bifurcate xy --step 1 --vary alpha=0:1", "alpha to vary"),
        ("bifurcate beta*xy --method momentum --step 1 --vary beta=0:1", "ambiguous"),
        ("analise xy", "Did you mean analyze"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    status, output, error = cli(*arguments.split())
    assert (status, output) == (2, "")
    assert message in error


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "analyze quartic-super --method gda,agda,flow,momentum",
        "analyze x+y --step 0.1",
        "analyze timescale",
        "run quartic-sub --method gda,egm --ode",
        "run double-well --box -2:2",
        "bifurcate gan-2d --vary alpha=0.1:0.4",
        "ode quartic-super --order 2",
    ],
)
def test_every_result_has_text_and_a_plot(cli, tmp_path, arguments):
    status, output, _ = cli(*arguments.split(), "--plot", tmp_path / "plot.png")
    assert status == 0
    assert "read as" in output
    assert len(Image.open(tmp_path / "plot.png").getcolors(2**24)) > 20
    assert [path.name for path in tmp_path.iterdir()] == ["plot.png"]


@pytest.mark.slow
def test_the_catalog_lists_games_that_all_run(ask):
    for name in ask("catalog")["games"].keys() - {"gan-one-layer"}:
        assert all(run["fate"] != "undecided" for run in ask("run", name)["runs"].values()), name


@pytest.mark.parametrize(
    ("typed", "limits"),
    [("y>=0", [0, None]), ("y ≤ -1/2", [None, -0.5]), ("-1<y", [-1, None]), ("0<=y<=2", [0, 2]), ("2≥y≥0", [0, 2])],
)
def test_bounds_as_inequalities(ask, typed, limits):
    assert ask("ode", "xy", "--bounds", typed)["problem"]["bounds"] == {"y": limits}
