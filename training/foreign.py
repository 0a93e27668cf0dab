"""Bundles of models that were trained elsewhere."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from app.audio.front_end import FrontEnd
from app.biometrics.bundle import Bundle
from app.biometrics.kit import HOLLOW_FILE, KIT_FILE, Kit
from app.biometrics.network import Network
from app.biometrics.spec import ENCODER_FILE, Source, checksum
from app.errors import EarmarkError
from app.manifest import Row
from training.assemble import assemble, with_built_in_listeners
from training.data.clips import RATE, read_mono
from training.data.scenes import clean, simulated_scenes
from training.data.splits import by_corpus, hold_out, in_split, with_splits
from training.draft import Draft, sources
from training.front_ends import KALDI_3D_SPEAKER

_CAMPPLUS_SHA256 = "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199"
_CAMPPLUS_URL = (
    "https://modelscope.cn/api/v1/models/iic/speech_campplus_sv_zh_en_16k-common_advanced/repo"
    "?Revision=v1.0.0&FilePath=campplus_cn_en_common.pt"
)
_CAMPPLUS_CREDIT = "CAM++ for Chinese and English, by 3D-Speaker (Alibaba), Apache-2.0"
# Kept out of the cohort, like the built-in model's, so that settings can be chosen on them.
_HELD_OUT = 12
_EXAMPLES_PER_CORPUS = 12


def imported(
    name: str, graph: bytes, front_end: FrontEnd, rows: Sequence[Row], credit: str
) -> Bundle:
    """The `train` people make the cohort, and the `calibration` people the thresholds."""
    _check_graph(graph, front_end)
    rows = with_splits(rows)
    cohort_rows, _ = hold_out(in_split(rows, "train"), _HELD_OUT)
    credits = [Source(name=name, use="encoder", credit=credit), *sources(cohort_rows, "cohort")]
    draft = Draft(name, "voice", {ENCODER_FILE: graph}, credits, front_end=front_end)
    return assemble(with_built_in_listeners(draft), cohort_rows, in_split(rows, "calibration"))


def campplus(checkpoint: bytes, rows: Sequence[Row]) -> Bundle:
    from training.networks.campplus import from_checkpoint
    from training.networks.campplus_int8 import quantised

    if checksum(checkpoint) != _CAMPPLUS_SHA256:
        raise EarmarkError(f"That is not the checkpoint at {_CAMPPLUS_URL}.")
    rng, scenes = np.random.default_rng(0), [clean] * 4 + list(simulated_scenes(0).values())
    corpora = list(by_corpus(in_split(rows, "train")).values()) * _EXAMPLES_PER_CORPUS
    clips = [read_mono(own[rng.integers(len(own))].path)[: 3 * RATE] for own in corpora]
    examples = [KALDI_3D_SPEAKER(scenes[rng.integers(len(scenes))](clip)) for clip in clips]
    graph = quantised(from_checkpoint(checkpoint), examples)
    return imported("campplus", graph, KALDI_3D_SPEAKER, rows, _CAMPPLUS_CREDIT)


def write_campplus_kit(bundle: Bundle, checkpoint: bytes, folder: Path) -> None:
    """Cut each of the checkpoint's tensors out of the graph, and note where it was."""
    files = dict(bundle.files)
    graph, tensors = files.pop(ENCODER_FILE), zipfile.ZipFile(io.BytesIO(checkpoint))
    places = {
        graph.find(tensors.read(member)): member
        for member in tensors.infolist()
        if "/data/" in member.filename and member.file_size > 8  # the rest count batches
    }
    if -1 in places:
        raise EarmarkError("The graph doesn't hold the checkpoint's tensors as they are.")
    hollow, gaps, start = bytearray(), [], 0
    for place, member in sorted(places.items(), key=lambda item: item[0]):
        hollow += graph[start:place]
        gaps.append((len(hollow), member.filename))
        start = place + member.file_size
    kit = Kit(url=_CAMPPLUS_URL, sha256=_CAMPPLUS_SHA256, size=len(checkpoint), gaps=gaps)
    files |= {HOLLOW_FILE: bytes(hollow) + graph[start:], KIT_FILE: kit.model_dump_json().encode()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _check_graph(graph: bytes, front_end: FrontEnd) -> None:
    rng = np.random.default_rng(0)
    features = [rng.standard_normal((n, front_end.size), np.float32) for n in (48, 301)]
    wanted = f"take (1, frames, {front_end.size}) for any number of frames, and give (1, size)"
    try:
        short, long = map(Network(graph), features)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise EarmarkError(f"The model must be one ONNX file, {wanted}. {error}") from error
    if short.ndim != 1 or short.shape != long.shape:
        raise EarmarkError(f"The model must {wanted}.")
