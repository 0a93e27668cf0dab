"""Public corpora, as they are downloaded."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from app import manifest
from app.manifest import Row

# Coswara has files with next to no sound.
_EMPTY_BYTES = 10_000


@dataclass(frozen=True)
class Layout:
    """`pattern` ends a file's whole path, and may name a `person`, `session`, `state` and `sensor`.

    Where the path doesn't tell the person, `people` is a CSV beside the files that does.
    """

    pattern: str
    people: str = ""


LAYOUTS = {
    "ReCANVo": Layout(r"(?P<session>[^/]{11})[^/]*\.wav", people="dataset_file_directory.csv"),
    "16000_pcm_speeches": Layout(
        r"16000_pcm_speeches/(?!_background_noise_/|other/)(?P<person>[^/]+)/\d+\.wav"
    ),
    "Coswara": Layout(r"\d{8}/(?P<person>[^/]+)/breathing-(?P<state>deep|shallow)\.wav"),
    # Only the trachea is near where a person can hold a sensor.
    "ICBHI": Layout(r"(?P<person>\d{3})_(?P<session>[^_/]+)_Tc_[sm]c_(?P<sensor>[^_/]+)\.wav"),
    "LibriSpeech": Layout(r"(?P<person>\d+)/(?P<session>\d+)/(?P=person)-(?P=session)-\d+\.flac"),
    "VoxCeleb": Layout(r"(?P<person>id\d{5})/(?P<session>[^/]{11})/\d{5}\.(?:wav|m4a)"),
}


def read_corpora(sources: Iterable[Path]) -> list[Row]:
    return manifest.read_corpora(sources, _read_published)


def _read_published(folder: Path) -> list[Row]:
    files = list(manifest.audio_files(folder))
    return next(filter(None, (list(_rows(one, folder, files)) for one in LAYOUTS.values())), [])


def _rows(layout: Layout, folder: Path, files: list[Path]) -> Iterator[Row]:
    people: dict[str | None, str | None] = {}
    for listing in folder.rglob(layout.people) if layout.people else []:
        with listing.open(encoding="utf-8-sig", newline="") as file:
            people |= {
                line.get("Filename"): line.get("Participant") for line in csv.DictReader(file)
            }
    pattern = re.compile(f"/{layout.pattern}$")
    for path in files:
        facts = found.groupdict() if (found := pattern.search(path.as_posix())) else {}
        person = facts.get("person") or (found and people.get(path.name))
        if person and path.stat().st_size > _EMPTY_BYTES:
            # Each sensor is a corpus of its own.
            corpus = "-".join(filter(None, [folder.name, facts.get("sensor")]))
            yield Row(corpus, path, person, facts.get("session", ""), state=facts.get("state", ""))
