"""What a study takes, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from app.manifest import Row
from training.evaluation.report import Plot, Report, Section, Table, publish

_TOY_NOTE = "This run was toy-sized: it shows that the study works, and its figures mean nothing."


@dataclass(frozen=True)
class Setting:
    """`rows` holds every corpus given. `work` may not exist yet."""

    rows: Sequence[Row]
    work: Path
    toy: bool = False
    seed: int = 0
    noise: Sequence[Row] = ()


@dataclass(frozen=True)
class Findings:
    """Tables hold the paper's figures beside ours; notes say how the data differs from its own."""

    title: str
    introduction: str
    tables: Sequence[Table]
    plots: Sequence[Plot]
    notes: Sequence[str]


def publish_findings(findings: Findings, setting: Setting, folder: Path) -> None:
    notes = [*([_TOY_NOTE] if setting.toy else []), *findings.notes]
    section = Section(findings.tables, findings.plots, notes)
    tables = {
        table.title: [dict(zip(table.columns, row, strict=True)) for row in table.rows]
        for table in findings.tables
    }
    figures = {"title": findings.title, "seed": setting.seed, "notes": notes, "tables": tables}
    publish(Report(findings.title, findings.introduction, [section]), folder, figures)
