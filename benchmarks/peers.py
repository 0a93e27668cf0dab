"""Other libraries' bare embeddings of 3 s, on one thread: no decoding, HTTP or database."""

import multiprocessing
import time
import warnings

import numpy as np

from tests.support.needs import ROOT
from tests.support.sounds import RATE

CHECKPOINT = ROOT / ".venv" / "test-weights" / "campplus_cn_en_common.pt"
EXPORT = CHECKPOINT.with_suffix(".onnx")


def export_campplus():
    """In fp32, and as its makers write it: each mask is pooled, and made for every frame."""
    import onnx
    import torch
    from torch.nn import functional

    from training.networks import campplus

    def masked(layer, x, *_):
        hidden = layer.bottleneck(x)
        segments = functional.avg_pool1d(hidden, campplus.SEGMENT, ceil_mode=True)
        frames = segments.unsqueeze(-1).expand(*segments.shape, campplus.SEGMENT).flatten(2)
        context = hidden.mean(dim=2, keepdim=True) + frames[..., : hidden.shape[2]]
        return torch.cat([x, layer.local(hidden) * layer.mask(context)], dim=1)

    network = campplus.from_checkpoint(CHECKPOINT.read_bytes())
    for layer in network.modules():
        if isinstance(layer, campplus.Masked):
            layer.forward = masked.__get__(layer)
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": ["x"], "dynamic_axes": {"x": {1: "frames"}}, "dynamo": False}
        torch.onnx.export(network, (torch.zeros(1, 300, 80),), EXPORT, **options)
    model = onnx.load(EXPORT)
    facts = {
        "framework": "3d-speaker",
        "language": "zh-en",
        "feature_normalize_type": "global-mean",
    }
    numbers = {"sample_rate": str(RATE), "output_dim": "192", "normalize_samples": "1"}
    onnx.helper.set_model_props(model, facts | numbers)
    onnx.save(model, EXPORT)


def sherpa():
    import sherpa_onnx

    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(EXPORT), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)

    def embed(sound):
        stream = extractor.create_stream()
        stream.accept_waveform(RATE, sound)
        stream.input_finished()
        return extractor.compute(stream)

    return embed


def resemblyzer():
    import torch

    with warnings.catch_warnings(action="ignore"):
        from resemblyzer import VoiceEncoder
    torch.set_num_threads(1)
    return VoiceEncoder("cpu", verbose=False).embed_utterance


def _embed_all(peer, sounds):
    embed, embeddings, times = peer(), [], []
    embed(sounds[0])
    for sound in sounds:
        started = time.perf_counter()
        embeddings.append(embed(sound))
        times.append(1000 * (time.perf_counter() - started))
    return np.array(embeddings), np.array(times)


def embed_all(peer, sounds, processes=1):
    """Each process's embeddings and milliseconds. They are apart from us, and from each other."""
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        if not EXPORT.exists():
            pool.apply(export_campplus)
        return pool.starmap(_embed_all, [(peer, sounds)] * processes, chunksize=1)
