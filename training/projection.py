"""The last layer of an encoder, fitted after training."""

import numpy as np
import torch
from torch import nn

from training.data.augment import Augmenter
from training.data.clips import RATE, Recordings
from training.networks.encoder import Encoder
from training.progress import track
from training.recipe import Recipe

_MOST_CLIPS = 6_400
_BATCH = 32
_CORPUS_WEIGHT = 3
# Full whitening would raise directions that hold only noise.
_SOFTNESS = 2


@torch.no_grad()
def projected(
    encoder: Encoder, recipe: Recipe, speech: Recordings, augmenter: Augmenter
) -> nn.Module:
    """Centre the heads' joined outputs, and even out the directions in which they vary.

    Directions that tell one corpus from another are turned down most: they hear the microphone.
    """
    rng = np.random.default_rng(recipe.seed)
    people = [speech.draw_person(rng) for _ in range(min(_MOST_CLIPS, 32 * len(speech.people)))]
    assert recipe.schedule
    length, batches = round(recipe.schedule.seconds * RATE), []
    for start in track(range(0, len(people), _BATCH), "Fitting the projection"):
        clips = [speech.sample(one, length, rng) for one in people[start : start + _BATCH]]
        clips[::2] = [augmenter(clip, rng) for clip in clips[::2]]
        batches.append(encoder(torch.from_numpy(recipe.front_end(np.stack(clips)))).numpy())
    outputs = np.concatenate(batches)
    centre = outputs.mean(axis=0)
    names = [speech.people[one][0] for one in people]
    _, corpus, sizes = np.unique(names, return_inverse=True, return_counts=True)
    total = np.cov(outputs.T, aweights=sizes[corpus] ** -0.5)
    offsets = np.stack([outputs[corpus == one].mean(axis=0) - centre for one in range(len(sizes))])
    spreads, axes = np.linalg.eigh(total + _CORPUS_WEIGHT * offsets.T @ offsets / len(sizes))
    whitening = axes / np.sqrt(spreads + _SOFTNESS * total.diagonal().mean())
    kept = np.linalg.eigh(whitening.T @ total @ whitening).eigenvectors[
        :, -recipe.network.embedding :
    ]

    layer = nn.Linear(outputs.shape[1], recipe.network.embedding)
    layer.weight.copy_(torch.from_numpy((whitening @ kept).T))
    layer.bias.copy_(-layer.weight @ torch.from_numpy(centre))
    return nn.Sequential(encoder, layer)
