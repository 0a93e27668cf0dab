import json

import pytest

from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.spec import checksum
from app.errors import EarmarkError
from tests.support.bundles import built_in, stricter, successor


@pytest.fixture
def folder(tmp_path):
    built_in().write(tmp_path)
    return tmp_path


def edit(folder, change):
    spec = json.loads((folder / "bundle.json").read_text())
    change(spec)
    (folder / "bundle.json").write_text(json.dumps(spec))


@pytest.mark.parametrize(
    "name", ["voice", "nonverbal", "breath-nose", "breath-stethoscope", "ear-hd580"]
)
def test_the_built_in_bundles_are_small_and_have_no_ones_paths(name):
    contents = [file.read_bytes() for file in (BUILT_IN / name).iterdir()]
    assert 0 < sum(map(len, contents)) <= 6_000_000
    assert not any(b"site-packages" in content for content in contents)


def test_a_changed_file_fails_its_checksum(folder):
    (folder / "encoder.onnx").write_bytes(built_in().files["encoder.onnx"][:-1])
    with pytest.raises(EarmarkError, match=r"encoder\.onnx fails its checksum"):
        Bundle.read(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda spec: spec["front_end"].update(high=4000), "fails its self-test"),
        (lambda spec: spec["front_end"].update(bands=40), "can't run its self-test"),
        (lambda spec: spec["calibration"]["weights"].update(humidity=1), "can't run its self-test"),
        (lambda spec: spec["verifier"].update(typical=-1), "fails its self-test"),
        (lambda spec: spec.update(format=2), "format"),
        (lambda spec: spec.update(modality="iris"), "no modality called iris"),
        (lambda spec: spec["checksums"].update({"../secret": ""}), "checksums"),
        (lambda spec: spec["checksums"].update({"gone.npy": ""}), "gone.npy"),
    ],
)
def test_a_bundle_that_is_not_what_it_says_is_refused(folder, change, message):
    edit(folder, change)
    with pytest.raises(EarmarkError, match=message):
        Bundle.read(folder)


def test_an_array_is_never_unpickled(folder):
    (folder / "cohort.npy").write_bytes(pickled := b"\x80\x04K\x01.")
    edit(folder, lambda spec: spec["checksums"].update({"cohort.npy": checksum(pickled)}))
    with pytest.raises(EarmarkError, match="pickle"):
        Bundle.read(folder)


def test_profiles_are_tied_to_the_front_end_and_encoder_alone():
    assert stricter().spec.space == built_in().spec.space != successor().spec.space
