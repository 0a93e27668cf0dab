"""From embeddings to a template, and from a template and a probe to their similarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from app.audio.units import Doubles, Floats
from app.biometrics.modalities.protocol import Modality
from app.biometrics.profile import (
    Embedding,
    Profile,
    Template,
    distinct,
    parts_heard,
    pooled,
    unit,
    vectors_of,
)
from app.biometrics.verifiers import Verifier


@dataclass(frozen=True)
class Matcher:
    modality: Modality
    verifier: Verifier

    def profile(self, embeddings: Sequence[Embedding], was: Profile | None = None) -> Profile:
        """Audio that was sent twice counts once. Past the bound, the first and latest stay.

        The passphrase is that of the profile as it `was`.
        """
        unique, most = distinct(embeddings), self.modality.most_embeddings
        enrolled = [one for one in unique if one.origin == "enrolled"]
        learned = [one for one in unique if one.origin == "learned"]
        while len(enrolled) > most:
            fewer = (enrolled[:at] + enrolled[at + 1 :] for at in range(most // 2, len(enrolled)))
            used = self._parts_enrolled(enrolled)
            enrolled = next(one for one in fewer if self._parts_enrolled(one) == used)
        return Profile(
            embeddings=enrolled + learned,
            template=self.template(enrolled, learned),
            passphrase=was.passphrase if was else [],
        )

    def template(
        self, enrolled: Sequence[Embedding], learned: Sequence[Embedding] = ()
    ) -> Template:
        mean = pooled(enrolled)
        if learned:
            # What was learned never outweighs the enrolment, so it can't take the profile over.
            seconds = min(mean.seconds, sum(one.seconds for one in learned))
            mean = pooled([mean, pooled(learned).model_copy(update={"seconds": seconds})])
        used, everything = self._parts_enrolled(enrolled), [*enrolled, *learned]
        heard, blocks = parts_heard(everything, len(used)), self._blocks(everything)
        machines = [
            self.verifier.fit(unit(blocks[heard[:, part], part])) if use else None
            for part, use in enumerate(used)
        ]
        vector = mean.vector if all(used) else unit(np.ravel(self._blocks([mean])[0].T * used, "F"))
        return Template(**vars(mean) | {"vector": vector}, machines=machines)

    def similarities(self, templates: Sequence[Template], probes: Sequence[Embedding]) -> Doubles:
        """The mean over the parts that both sides have, shaped (templates, probes)."""
        parts, totals = self.modality.parts, np.zeros((len(templates), len(probes)))
        in_templates, in_probes = parts_heard(templates, parts).T, parts_heard(probes, parts).T
        for part, (rows, columns) in enumerate(zip(in_templates, in_probes, strict=True)):
            if rows.any() and columns.any():
                totals[np.ix_(rows, columns)] += self.verifier(
                    unit(self._blocks(templates)[rows, part]),
                    [template.machines[part] for template in compress(templates, rows)],
                    unit(self._blocks(probes)[columns, part]),
                )
        totals /= np.maximum(self.parts_shared(templates, probes), 1)
        return totals

    def parts_shared(
        self, templates: Sequence[Embedding], probes: Sequence[Embedding]
    ) -> np.ndarray:
        parts = self.modality.parts
        return np.asarray(1 * parts_heard(templates, parts) @ parts_heard(probes, parts).T)

    def _parts_enrolled(self, enrolled: Sequence[Embedding]) -> list[bool]:
        """Once one part meets the enrolment rule, those that don't are not used."""
        heard = parts_heard(enrolled, self.modality.parts).T
        whole = [self.modality.needed(list(compress(enrolled, own))).nothing for own in heard]
        return whole if any(whole) else [bool(own.any()) for own in heard]

    def _blocks(self, embeddings: Sequence[Embedding]) -> Floats:
        return vectors_of(embeddings).reshape(len(embeddings), self.modality.parts, -1)
