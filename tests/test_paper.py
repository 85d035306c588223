import json

import numpy as np
import pytest

from saddlescope.games.game import Game
from saddlescope.verbs.replication import images


@pytest.mark.slow
def test_without_cifar_it_does_the_rest_and_says_so(ask, tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "empty")
    answer = ask("paper", "--out", tmp_path / "out")
    claims = {claim["name"]: claim for claim in answer["claims"]}
    assert "--data" in answer["left_out"][0]
    assert json.loads((tmp_path / "out" / "claims.json").read_text()) == answer
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {"figure-3", "figure-4", "figure-5", "gaussian"}
    assert {name.split(":")[-1].strip() for name, claim in claims.items() if not claim["agrees"]} == {
        "the α at which GDA turns attracting, on Gaussian data",
        "the method's own threshold",
        "The flow's condition on C",
        "The off-diagonal block of AGDA's norm, in units of sB",
        "gan-2d at α = 0, with V as printed",
        "the last denominator",
    }
    assert claims["Lemma 11: the last denominator"]["computed"] == pytest.approx(8)


@pytest.mark.slow
def test_the_figures_on_images_are_labelled_by_scale():
    rows = np.random.default_rng(0).integers(0, 256, (50, 128), dtype=np.uint8)
    claims, plates = images.replicate(Game.from_catalog("gan-one-layer", rows))
    assert [claim.agrees for claim in claims if "matching" in claim.name] == [True] * 3
    assert [plate.name for plate in plates] == ["figure-1", "figure-2", "figure-6"]
    assert all("scale 1" in plate.rows[0][0].title and "scale 0.03" in plate.rows[1][0].title for plate in plates)
