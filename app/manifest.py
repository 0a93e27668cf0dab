"""Lists of recordings: a CSV manifest, or a `person/[session/]clip` tree."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from app.errors import EarmarkError

SPLITS = ("train", "calibration", "test")
ROLES = ("enroll", "probe")
_COLUMNS = ("path", "person", "session", "split", "role", "state", "text")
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


def read_corpora(
    sources: Iterable[Path], read_published: Callable[[Path], list[Row]] = lambda _: []
) -> list[Row]:
    """Read each manifest, its folder, or tree. A corpus is named for its folder.

    A folder with no manifest is first offered to `read_published`, which may know its layout.
    """
    rows: list[Row] = []
    folders: dict[str, Path] = {}
    for source in sources:
        if not source.exists():
            raise EarmarkError(f"{source} does not exist.")
        manifest = source / "manifest.csv" if source.is_dir() else source
        folder = manifest.parent.resolve()
        if folders.setdefault(folder.name, folder) != folder:
            raise EarmarkError(f"{folder} and {folders[folder.name]} share a name; rename one.")
        if manifest.exists():
            found = list(_read_manifest(manifest, folder))
        else:
            found = read_published(folder) or list(_read_tree(folder))
        if not found:
            raise EarmarkError(f"{source} lists no recordings.")
        rows += found
    _check_consistent(rows)
    return rows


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
        parts = path.relative_to(folder).parts
        stray = any(part.startswith(".") or part == "__MACOSX" for part in parts)
        if not stray and path.suffix.lower() in _AUDIO_SUFFIXES and path.is_file():
            yield path


def _read_tree(folder: Path) -> Iterator[Row]:
    if inner := sorted(folder.glob("*/manifest.csv")):
        raise EarmarkError(f"{folder} holds whole corpora. Name each one, like {inner[0].parent}.")
    for path in audio_files(folder):
        parts = path.relative_to(folder).parts
        if len(parts) == 1:
            raise EarmarkError(f"{path} is in no person's folder. Use person/[session/]clip.")
        yield Row(folder.name, path, person=parts[0], session="/".join(parts[1:-1]))


def _read_manifest(manifest: Path, folder: Path) -> Iterator[Row]:
    for line, cells in _read_table(manifest):
        where = f"{manifest}, line {line}"
        for column in ("path", "person"):
            if not cells.get(column):
                raise EarmarkError(f"{where}: {column} is empty.")
        path = folder / cells["path"].replace("\\", "/")
        if not path.is_file():
            raise EarmarkError(f"{where}: there is no file {path}.")
        split, role = cells.get("split", "").lower(), cells.get("role", "").lower()
        for column, value, allowed in (("split", split, SPLITS), ("role", role, ROLES)):
            if value and value not in allowed:
                raise EarmarkError(f"{where}: {column} is {value!r}; use {', '.join(allowed)}.")
        session, state, text = (cells.get(name, "") for name in ("session", "state", "text"))
        yield Row(folder.name, path, cells["person"], session, split, role, state, text)


def _read_table(manifest: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the rows under the header, which may follow a title and sets the delimiter."""
    try:
        text = manifest.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EarmarkError(f"{manifest} is not UTF-8 text. Save it as CSV UTF-8.") from error
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header: list[str] = []
        try:
            for record in reader:
                cells = [cell.strip() for cell in record]
                names = [cell.lower() for cell in cells]
                if "path" in names and "person" in names:
                    header = names
                    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                        raise EarmarkError(f"{manifest} has two columns named {twice[0]}.")
                elif header and any(cells[len(header) :]):
                    raise EarmarkError(
                        f"{manifest}, line {reader.line_num}: more cells than the header has."
                    )
                elif header and any(cells):
                    yield reader.line_num, dict(zip(header, cells, strict=False))
        except csv.Error as error:
            raise EarmarkError(f"{manifest}, line {reader.line_num}: {error}.") from error
        if header:
            return
    raise EarmarkError(f"{manifest} needs a header with the columns path and person.")
