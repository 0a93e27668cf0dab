"""The papers' networks and front ends, fitted at toy size and served."""

import numpy as np
import pytest
import torch

from app.flows.models import install
from app.manifest import read_corpora
from tests.support.api import ok
from tests.support.deployment import Deployment
from tests.support.running import running
from tests.support.sounds import samples, sentence, wav
from training.draft import revised
from training.fit import Inputs, fit
from training.recipe import read_recipe


@pytest.fixture(scope="module")
def longer(crowd, tmp_path_factory):
    """A sensor takes more of each person, so they are also heard backwards and upside down."""
    folder = tmp_path_factory.mktemp("data") / "longer"
    for row in read_corpora([crowd]):
        (folder / row.person).mkdir(parents=True, exist_ok=True)
        sound = samples(row.path.read_bytes())
        longer = np.concatenate([sound, sound[::-1], -sound[999:]])
        (folder / row.person / row.path.name).write_bytes(wav(longer))
    return folder


@pytest.mark.parametrize(
    "name", ["cnn-dsc", "cnn-residual", "crnn-lstm", "crnn-lstm-gru", "crnn-breath"]
)
def test_it_is_fitted_and_served(crowd, longer, tmp_path, name):
    torch.set_num_threads(1)
    recipe = (
        read_recipe(f"paper-{name}")
        .toy_sized()
        .but(
            augmentation={"speeds": [1]},
            objective={"margin": 0},
            schedule={"steps": 60},
            search={"softness": [0.5], "between": [0.3], "ratio": []},
        )
    )
    rows = read_corpora([longer if recipe.for_one_sensor else crowd])
    bundle = fit(recipe, Inputs(rows, "toy"), tmp_path / "work")
    assert bundle.spec.front_end == recipe.front_end
    # Eight people are too few to promise the default rate.
    trusting = bundle.spec.calibration.model_copy(update={"trusted_beyond": 3})
    with running(Deployment(tmp_path)) as server:
        install(server.service, revised(bundle, calibration=trusting, one_person_score=0))
        api, fields = server.api(), {"modality": recipe.modality}
        for person in ("john", "cori"):
            clips = [file.read_bytes() for file in sorted(crowd.glob(f"{person}-[01].[09]/*.wav"))]
            reply = ok(api.enroll(person, *clips, **fields))
            assert (reply["status"], reply["model"].partition("@")[0]) == ("enrolled", recipe.name)
        found = ok(api.identify(sentence(1), **fields))
        assert [one["subject_id"] for one in found["candidates"]] == ["john", "cori"]
        assert ok(api.verify("john", sentence(1), **fields))["score"] == pytest.approx(
            found["candidates"][0]["score"]
        )
