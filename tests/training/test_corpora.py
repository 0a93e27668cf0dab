"""Public corpora, laid out as they are downloaded."""

import pytest

from tests.support.sounds import probe
from training.data.corpora import read_corpora

CASES = {
    "ReCANVo": (
        {
            "200126_2142_00-13-04.06--00-13-04.324.wav": ("P01", "200126_2142"),
            "200229_2244_00-01-21.47--00-01-22.53.wav": ("P02", "200229_2244"),
        },
        ["200229_2244_unlisted.wav"],
    ),
    "speakers": (
        {"16000_pcm_speeches/speaker_a/0.wav": ("speaker_a", "")},
        ["16000_pcm_speeches/_background_noise_/1.wav", "16000_pcm_speeches/other/2.wav"],
    ),
    "Coswara": (
        {f"20200413/0Rlzh/breathing-{kind}.wav": ("0Rlzh", "") for kind in ("deep", "shallow")},
        ["20200413/0Rlzh/cough-heavy.wav", "20200413/empty/breathing-deep.wav"],
    ),
    "ICBHI": ({"104_1b1_Tc_sc_Litt3200.wav": ("104", "1b1")}, ["104_1b1_Al_sc_Litt3200.wav"]),
    "LibriSpeech": ({"train-clean-100/19/198/19-198-0001.flac": ("19", "198")}, []),
    "VoxCeleb": ({"wav/id10001/1zcIwhmdeo4/00001.wav": ("id10001", "1zcIwhmdeo4")}, []),
}


@pytest.mark.parametrize("name", CASES)
def test_people_and_sessions_come_from_the_paths(tmp_path, name):
    folder, (wanted, others) = tmp_path / name, CASES[name]
    for path in [*wanted, *others]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(probe("john")[: 44 if "empty" in path else None])
    if name == "ReCANVo":
        lines = [f"{path},{person},delighted" for path, (person, _) in wanted.items()]
        listing = "\r\n".join(["Filename,Participant,Label", *lines])
        (folder / "dataset_file_directory.csv").write_text(listing)
    rows = read_corpora([folder])
    assert {str(row.path.relative_to(folder)): (row.person, row.session) for row in rows} == wanted
    assert {row.corpus for row in rows} == {"ICBHI-Litt3200" if name == "ICBHI" else name}
