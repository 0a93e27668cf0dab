"""The one report writer: terminal tables, JSON and a self-contained HTML page."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import rich.table
from matplotlib.figure import Figure
from pydantic_core import to_json
from rich.console import Console

from training import progress

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """A float is shown to two places, and None as a dash. A `folded` table is not printed."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False


@dataclass(frozen=True)
class Plot:
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Section:
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
    notes: Sequence[str] = ()
    title: str = ""


@dataclass(frozen=True)
class Report:
    title: str
    introduction: str
    sections: Sequence[Section]


def publish(report: Report, folder: Path, figures: object) -> None:
    """Print `report` and write it as report.html, with `figures` as report.json."""
    _print(report)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_bytes(to_json(figures, inf_nan_mode="null"))
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.filters.update(shown=_shown, data_url=_data_url)
    page = pages.get_template("report.html").render(report=report)
    (folder / "report.html").write_text(page, encoding="utf-8")
    progress.console.print(f"Wrote {folder / 'report.html'} and {folder / 'report.json'}")


def _print(report: Report) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    for section in report.sections:
        for table in (table for table in section.tables if not table.folded):
            printed = rich.table.Table(*table.columns, title=table.title, title_justify="left")
            for row in table.rows:
                printed.add_row(*map(_shown, row))
            console.print(printed)
        for note in section.notes:
            console.print(note)


def _shown(cell: Cell) -> str:
    if cell is None:
        return "-"
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
