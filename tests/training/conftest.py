import pytest

from tests.support.sounds import NAMES, enrolment, probe, samples, wav
from training.data.augment import at_speed


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """A tree of fifteen people: each example voice at five speeds."""
    folder = tmp_path_factory.mktemp("data") / "crowd"
    for name in NAMES:
        for speed in (0.8, 0.9, 1.0, 1.12, 1.25):
            (person := folder / f"{name}-{speed}").mkdir(parents=True)
            for number, clip in enumerate([*enrolment(name), probe(name)]):
                sound = samples(clip)
                (person / f"{number}.wav").write_bytes(
                    wav(at_speed(sound, round(len(sound) / speed)))
                )
    return folder
