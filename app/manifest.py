"""Lists of recordings: a CSV manifest, or a `person/[session/]clip` tree."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from app.errors import EarmarkError

SPLITS = ("train", "calibration", "test")
ROLES = ("enroll", "probe")
_MANIFEST = "manifest.csv"
_COLUMNS = "path person session split role state text consent modality channel side".split()
# Several people's long ids can become one.
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_AUDIO_SUFFIXES = frozenset(
    ".3gp .3gpp .aac .aif .aiff .amr .caf .flac .m4a .mp3 .mp4 .oga .ogg .opus .wav .webm".split()
)


@dataclass(frozen=True)
class Row:
    """One clip. The fields after `person` are empty where the source doesn't give them."""

    corpus: str
    path: Path
    person: str
    session: str = ""
    split: str = ""
    role: str = ""
    state: str = ""
    text: str = ""

    @property
    def who(self) -> tuple[str, str]:
        """Ids collide across corpora, so a person is a corpus and an id."""
        return self.corpus, self.person


@dataclass(frozen=True, slots=True)
class Entry:
    """A line of a manifest, or a file of a tree. `fault` says why it can't be used."""

    where: str
    path: Path
    person: str
    cells: dict[str, str]
    fault: str

    def choice(self, column: str, allowed: Sequence[str]) -> str:
        """The cell in lower case, or nothing."""
        if (value := self.cells.get(column, "").lower()) and value not in allowed:
            raise EarmarkError(f"{column} is {value!r}; use {', '.join(allowed)}.")
        return value


def read_entries(source: Path) -> list[Entry]:
    """Read a manifest, its folder, or a tree. Only a fault of the whole of it is raised."""
    if not source.exists():
        raise EarmarkError(f"{source} does not exist.")
    if source.suffix.lower() in _AUDIO_SUFFIXES and source.is_file():
        raise EarmarkError(f"{source} is one recording, and doesn't say whose it is.")
    manifest = _manifest_of(source)
    found = _read_manifest(manifest) if manifest.exists() else _read_tree(source.resolve())
    if not (entries := list(found)):
        raise EarmarkError(f"{source} lists no recordings.")
    return entries


def read_corpora(
    sources: Iterable[Path], read_published: Callable[[Path], list[Row]] = lambda _: []
) -> list[Row]:
    """A corpus is named for its folder. Any entry with a fault stops the reading.

    A folder with no manifest is first offered to `read_published`, which may know its layout.
    """
    rows: list[Row] = []
    folders: dict[str, Path] = {}
    for source in sources:
        manifest = _manifest_of(source)
        folder = manifest.parent.resolve()
        if folders.setdefault(folder.name, folder) != folder:
            raise EarmarkError(f"{folder} and {folders[folder.name]} share a name; rename one.")
        published = read_published(folder) if source.is_dir() and not manifest.exists() else []
        rows += published or [_row(folder.name, entry) for entry in read_entries(source)]
    _check_consistent(rows)
    return rows


def _manifest_of(source: Path) -> Path:
    return source / _MANIFEST if source.is_dir() else source


def _row(corpus: str, entry: Entry) -> Row:
    try:
        if entry.fault:
            raise EarmarkError(entry.fault)
        split, role = entry.choice("split", SPLITS), entry.choice("role", ROLES)
    except EarmarkError as error:
        raise EarmarkError(f"{entry.where}: {error}") from None
    session, state, text = (entry.cells.get(name, "") for name in ("session", "state", "text"))
    return Row(corpus, entry.path, entry.person, session, split, role, state, text)


def _check_consistent(rows: list[Row]) -> None:
    splits: dict[tuple[str, str], str] = {}
    paths: set[Path] = set()
    for row in rows:
        if (first := splits.setdefault(row.who, row.split)) != row.split:
            raise EarmarkError(
                f"Person {row.person!r} of {row.corpus} is in two splits, {first or 'none'} and "
                f"{row.split or 'none'}. Keep each person in one."
            )
        if row.path in paths:
            raise EarmarkError(f"{row.path} is listed twice.")
        paths.add(row.path)


def audio_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        audio = path.suffix.lower() in _AUDIO_SUFFIXES
        if audio and not _is_stray(path.relative_to(folder)) and path.is_file():
            yield path


def _is_stray(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _read_tree(folder: Path) -> Iterator[Entry]:
    if inner := sorted(folder.glob(f"*/{_MANIFEST}")):
        raise EarmarkError(f"{folder} holds whole corpora. Name each one, like {inner[0].parent}.")
    children = [one for one in sorted(folder.iterdir()) if not _is_stray(Path(one.name))]
    # It may hold the real ids, and who has not consented.
    if lists := [one for one in children if one.suffix.lower() == ".csv"]:
        raise EarmarkError(f"{lists[0]} would be ignored. Name it instead, or move it out.")
    for child in children:
        if child.is_dir():
            yield from _read_person(child)
        elif child.suffix.lower() in _AUDIO_SUFFIXES:
            fault = "it is in no person's folder. Use person/[session/]clip."
            yield Entry(str(child), child, "", {}, fault)


def _read_person(folder: Path) -> Iterator[Entry]:
    person, paths = _composed(folder.name), list(audio_files(folder))
    if not paths:
        fault = "no file in it is named as audio. List any others in a manifest."
        yield Entry(str(folder), folder, person, {}, fault)
    for path in paths:
        session = _composed("/".join(path.parent.relative_to(folder).parts))
        yield Entry(str(path), path, person, {"session": session}, "")


def _composed(name: str) -> str:
    """macOS hands over a name with its accents apart from their letters. Nobody types that."""
    return unicodedata.normalize("NFC", name)


def _read_manifest(manifest: Path) -> Iterator[Entry]:
    folder = manifest.parent.resolve()
    for line, header, record in _read_table(manifest):
        cells = dict.fromkeys(header, "") | dict(zip(header, record, strict=False))
        name, person = cells["path"], _composed(cells["person"])
        path, fault = folder / name.replace("\\", "/"), ""
        if path.name == ".DS_Store" or path.name.startswith("._"):
            continue
        if any(record[len(header) :]):
            fault = "more cells than the header has."
        elif not (name and person):
            fault = f"{'person' if name else 'path'} is empty."
        elif _ROUNDED.fullmatch(person):
            fault = f"a spreadsheet has rounded the id to {person}. Format its column as text."
        elif _SPREADSHEET_ERROR.fullmatch(person):
            fault = f"a spreadsheet has put {person} in place of the id."
        elif not os.path.isfile(path):  # noqa: PTH113 (`is_file` raises on a name that is too long)
            fault = f"there is no file {path}."
        yield Entry(f"{manifest}, line {line}", path, person, cells, fault)


def _read_table(manifest: Path) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield the rows under the header, which may follow a title and sets the delimiter."""
    try:
        text = manifest.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EarmarkError(f"{manifest} is not UTF-8 text. Save it as CSV UTF-8.") from error
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header: list[str] = []
        line = 1
        try:
            for record in reader:
                cells = [cell.strip() for cell in record]
                names = [_column(cell) for cell in cells]
                if "path" in names and "person" in names:
                    header = names
                    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                        raise EarmarkError(f"{manifest} has two columns named {twice[0]}.")
                elif header and any(cells):
                    _require_closed(manifest, line, cells, delimiter)
                    yield line, header, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise EarmarkError(f"{manifest}, line {line}: {error}.") from error
        if header:
            return
    raise EarmarkError(f"{manifest} needs a header with the columns path and person.")


def _column(heading: str) -> str:
    return re.sub(r"^subject[ _-]?id$", "person", heading.lower())


def _require_closed(manifest: Path, line: int, cells: list[str], delimiter: str) -> None:
    """A quote that was never closed swallows the rows after it, which would vanish unreported."""
    later = [
        part.strip()
        for cell in cells
        for text in cell.split("\n")[1:]
        for part in text.split(delimiter)
    ]
    if any(Path(part).suffix.lower() in _AUDIO_SUFFIXES for part in later):
        raise EarmarkError(f"{manifest}, line {line}: a quotation mark is not closed.")
