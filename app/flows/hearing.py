"""A request's clips of one modality, decoded once and heard once by each bundle."""

from collections.abc import Sequence
from functools import cache

from app.audio.decode import decode_all
from app.audio.quality import Retry
from app.biometrics.bundle import Bundle
from app.biometrics.modalities.protocol import Heard, Prompt, Setting, joined
from app.biometrics.profile import Embedding, pooled
from app.biometrics.sensor import recognises
from app.errors import Code, Problem
from app.flows.requests import ClipRequest


class Hearing:
    def __init__(
        self, request: ClipRequest, modality: str, enrolling: bool, prompt: Prompt | None = None
    ) -> None:
        self.modality, self._enrolling = modality, enrolling
        self._setting = Setting(request.channel, request.side, prompt or Prompt())
        files = request.clips[modality]
        self._decoded = cache(lambda rate, lowest: decode_all(files, rate, lowest))
        self._heard: dict[str, list[Heard | Retry]] = {}
        # By space: what an unfinished profile already holds of the same person.
        self.earlier: dict[str, list[Embedding]] = {}

    def clips(self, bundle: Bundle) -> list[Heard | Retry]:
        """One for each clip of an enrolment, and one in all for a probe."""
        if bundle.id not in self._heard:
            modality = bundle.modality
            decoded = self._decoded(modality.rate, modality.lowest_rate)
            self._heard[bundle.id] = (
                modality.enrolment(decoded, self._setting)
                if self._enrolling
                else [modality.probe(decoded, self._setting)]
            )
        return self._heard[bundle.id]

    def embedding(self, bundle: Bundle) -> Embedding | Retry | None:
        """All the clips together. None where they are of another sensor than the bundle's."""
        heard = joined(self.clips(bundle))
        if isinstance(heard, Retry):
            return heard
        if not recognises(embedding := heard.embedding, self._enrolling):
            return None
        earlier = self.earlier.get(bundle.space)
        return pooled([*earlier, embedding]) if earlier else embedding

    def that_know(self, bundles: Sequence[Bundle]) -> list[Bundle]:
        """Those that take the clips. If any would enrol them, those that barely take them go."""
        heard = {bundle: found for bundle in bundles if (found := self.embedding(bundle))}
        sure = [
            one
            for one, found in heard.items()
            if isinstance(found, Retry) or recognises(found, True)
        ]
        return sure or list(heard)

    def best_of(self, bundles: Sequence[Bundle]) -> Bundle:
        """The bundle whose sensor made the clips. Any will do for clips that can't be judged."""
        novelties = {}
        for bundle in bundles:
            if isinstance(embedding := self.embedding(bundle), Retry):
                return bundle
            if embedding:
                novelties[bundle] = embedding.novelty
        if not novelties:
            raise Problem(
                Code.UNKNOWN_SENSOR,
                f"This doesn't sound like {self.modality} from the sensor "
                f"{' or '.join(bundle.spec.sensor for bundle in bundles)}. For another sensor, "
                f"record about 20 people on it, and run `earmark-train calibrate {self.modality} "
                "--data RECORDINGS --out FOLDER` and `earmark models add FOLDER`.",
            )
        return min(novelties, key=novelties.__getitem__)
