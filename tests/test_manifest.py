import pytest

from app.errors import EarmarkError
from app.manifest import read_corpora

CLEAN = "path,person,split,role\n007/a.wav,007,test,enroll\nZoë/b c.wav,Zoë,train,\n"


@pytest.fixture
def corpus(tmp_path):
    for name in ("007/a.wav", "Zoë/b c.wav"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    return tmp_path


def read(corpus, text, encoding="utf-8"):
    (corpus / "manifest.csv").write_bytes(text.encode(encoding))
    return read_corpora([corpus])


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("path,person", "Path,PERSON ").replace("test", "Test"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "Recordings; March, 2027\n\n" + CLEAN,
        CLEAN + CLEAN.splitlines()[0],
        CLEAN.replace("person", "Subject ID"),
        CLEAN + "007/._a.wav,007,test,\n.DS_Store",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(corpus, saved):
    assert [(row.path, row.person, row.split, row.role) for row in read(corpus, saved)] == [
        (corpus / "007/a.wav", "007", "test", "enroll"),
        (corpus / "Zoë/b c.wav", "Zoë", "train", ""),
    ]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.replace(",Zoë,", ",007,"), "'007' .* is in two splits, test and train"),
        (CLEAN.replace("train", "dev"), "line 3: split is 'dev'"),
        (CLEAN.replace("a.wav", "z.wav"), "line 2: there is no file"),
        (CLEAN.replace(",007,", ",,"), "line 2: person is empty"),
        (CLEAN.replace(",007,", ",Bond, James,"), "line 2: more cells"),
        (CLEAN.replace("person", "speaker"), "columns path and person"),
        (CLEAN.replace("role", "person"), "two columns named person"),
        (CLEAN + "007/a.wav,007,test,probe", "listed twice"),
        (CLEAN.replace(",007,", ",1.23457E+15,"), "line 2: a spreadsheet has rounded"),
        (CLEAN.replace(",enroll", ',"enroll'), "line 2: a quotation mark is not closed"),
        ("path,person\n", "no recordings"),
    ],
)
def test_a_bad_manifest_names_the_cause(corpus, saved, cause):
    with pytest.raises(EarmarkError, match=cause):
        read(corpus, saved)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_not_guessed(corpus, encoding):
    with pytest.raises(EarmarkError, match="CSV UTF-8"):
        read(corpus, CLEAN, encoding)


def test_a_person_may_not_be_in_two_splits_across_manifests(corpus):
    (corpus / "a.csv").write_text("path,person,split\n007/a.wav,007,train")
    (corpus / "b.csv").write_text("path,person,split\nZoë/b c.wav,007,test")
    with pytest.raises(EarmarkError, match="two splits"):
        read_corpora([corpus / "a.csv", corpus / "b.csv"])


def test_a_tree_gives_people_and_sessions_and_skips_strays(corpus):
    (corpus / "007/monday").mkdir()
    for name in ("007/monday/B.M4A", "007/.DS_Store", "007/._a.wav", "007/notes.txt"):
        (corpus / name).touch()
    assert [(row.person, row.session, row.path.name) for row in read_corpora([corpus])] == [
        ("007", "", "a.wav"),
        ("007", "monday", "B.M4A"),
        ("Zoë", "", "b c.wav"),
    ]
