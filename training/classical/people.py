"""Who chooses a study's settings, and who tests them."""

from collections.abc import Sequence

from app.manifest import Row
from training.data.channels import Rng


def choosing_people(rows: Sequence[Row], rng: Rng) -> set[tuple[str, str]]:
    """The `train` people; where that is everyone or no one, half of the people at random."""
    everyone = sorted({row.who for row in rows})
    train = {row.who for row in rows if row.split == "train"}
    if 0 < len(train) < len(everyone):
        return train
    return {everyone[at] for at in rng.permutation(len(everyone))[: len(everyone) // 2]}
