"""The command lines, from start to exit, on small and large inputs.

python -m benchmarks.commands DATA [remote] [evaluate] [train]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from app.manifest import read_corpora
from benchmarks.service import deployed
from benchmarks.tables import show
from tests.support.deployment import PROGRAMS
from training import loop
from training.data.augment import Augmenter
from training.data.clips import Recordings
from training.data.splits import in_split
from training.objectives.speaker import SpeakerTask
from training.recipe import read_recipe


def timed(program, *arguments):
    """Seconds, and the most megabytes that it held."""
    started, command = time.perf_counter(), [PROGRAMS / program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments[:2]
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def copied(rows, times, folder):
    """A manifest in which each person comes `times` times, under other names."""
    folder.mkdir()
    lines = ["path,person,role"]
    for turn in range(times):
        for number, row in enumerate(rows):
            link = folder / f"{turn}-{number}{row.path.suffix}"
            link.symlink_to(row.path)
            lines.append(f"{link.name},{folder.name}-{turn}-{row.person},{row.role}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder


def remote(data, folder):
    rows = in_split(read_corpora([data / "librispeech"]), "test")
    people = len({row.person for row in rows})
    with deployed() as (deployment, key), deployment.serving(workers=2) as server:
        service = "--url", server.url, "--key", key
        show("earmark enroll", "Seconds", "Subjects a second", "Seconds to run it again")
        for times in (1, 25):
            source = copied(rows, times, folder / f"bulk{times}")
            first, again = (timed("earmark", "enroll", source, "--consent", *service) for _ in "12")
            rate = times * people / first[0]
            show(f"{times * people} subjects", f"{first[0]:.1f}", f"{rate:.0f}", f"{again[0]:.1f}")
        own = [row for row in rows if row.person == rows[0].person]
        took = [
            timed("earmark", "enroll", f"one-{turn}", *clips, "--consent", *service)[0]
            for turn, clips in enumerate([[row.path for row in own if row.role == "enroll"]] * 9)
        ]
        print(f"`earmark enroll`, one subject: {np.median(took):.2f} s")


def evaluate(data, folder):
    rows = in_split(read_corpora([data / "librispeech"]), "test")
    show("earmark-train evaluate", "Seconds", "MB")
    for times in (1, 10):
        source = copied(rows, times, folder / f"corpus{times}")
        options = "--data", source, "--out", folder / f"report{times}"
        seconds, megabytes = timed("earmark-train", "evaluate", "voice", *options)
        show(f"{times * len(rows)} clips", f"{seconds:.0f}", f"{megabytes:.0f}")


def train(data, folder):
    """The shipped voice recipe's steps, with their augmentation and without a teacher."""
    recipe = read_recipe("voice").but(schedule={"steps": 40})
    speech = Recordings(in_split(read_corpora([data / "librispeech"]), "train"), folder)
    task = SpeakerTask(recipe, speech, Augmenter(recipe.augmentation, None, 0), None)
    schedule, started = recipe.schedule, time.perf_counter()
    with loop.join_run() as worker:
        loop.train(task, schedule, worker, seed=0, checkpoint=folder / "run.pt", identity="")
    rate = schedule.steps * schedule.batch / (time.perf_counter() - started)
    print(f"Training: {rate:.0f} clips of up to {schedule.seconds} s a second")


def main():
    parts = {"remote": remote, "evaluate": evaluate, "train": train}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](options.data, Path(folder))


if __name__ == "__main__":
    main()
