"""Our whole requests beside the peers' bare embeddings: `earmark serve` on Postgres, as it comes.

python -m benchmarks.service DATA [voice] [precision] [others] [soak]
"""

import argparse
import copy
import itertools
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from app.audio import impulse
from app.audio.decode import decode
from app.biometrics.kit import fill, read_kit
from app.biometrics.spec import ENCODER_FILE
from app.manifest import read_corpora
from benchmarks import peers
from benchmarks.stopwatch import WAV, Stopwatch, Wire, accepted, megabytes
from benchmarks.tables import show
from tests.support.api import ok
from tests.support.deployment import Deployment
from tests.support.postgres import Postgres
from tests.support.sounds import RATE, encode, samples, wav
from training.data.captures import capture
from training.data.splits import by_person, in_split
from training.draft import Draft
from training.evaluation.results import Comparisons
from training.evaluation.trials import run_trials

UPLOADS = {
    "WAV, 48 kHz stereo": ("wav", "pcm_s16le", 48_000, "stereo"),
    "WebM Opus": ("webm", "libopus", 48_000),
    "M4A": ("ipod", "aac", 44_100),
    "MP3": ("mp3", "libmp3lame", 44_100),
}
HEADLINE = "/verify, 3 s WAV"


def people_of(data, corpus):
    """Each test person's clips, by role."""
    people = by_person(in_split(read_corpora([data / corpus]), "test"))
    return {
        name: {
            role: [row.path.read_bytes() for row in own if row.role == role]
            for role in ("enroll", "probe")
        }
        for name, own in people.items()
    }


@contextmanager
def deployed(campplus=False):
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        deployment = Deployment(Path(folder), postgres.new_database())
        key = deployment.new_key()
        if campplus:
            deployment.run("models", "pull", "campplus", "--checkpoint", peers.CHECKPOINT)
        yield deployment, key


def enrol(api, watch, label, name, clips, **fields):
    request = api.request("/enroll", clips, subject_id=name, consent="true", **fields)
    return watch.send(label, request).is_success


def verify(api, watch, label, name, clips, counts=accepted, **fields):
    """Only accepts are timed, and an accept is never a clip that its subject has heard."""
    reply = watch.send(label, api.request("/verify", clips, subject_id=name, **fields), counts)
    if not accepted(reply):
        api.delete("/locks", str(name))
    return reply.json()


def latency(api, watch, people, probes):
    """Returns the probes that passed with room to spare."""
    for name, own in people.items():
        enrol(api, watch, "/enroll, four 5 s Ogg Opus clips", name, own["enroll"])
    sure = []
    for name, sound in probes:
        clip = encode(sound, *WAV)
        found = ok(watch.send("/identify, 3 s WAV, 40 people", api.request("/identify", [clip])))
        reply = verify(api, watch, HEADLINE, name, [clip])
        assert reply.get("reason") != "replay"
        fresh = found["candidates"][0]["subject_id"] == name and reply["score"] > 4
        sure += [(name, sound)] * fresh
    assert len(watch.times[HEADLINE]) >= 50

    def again(label, clips, **options):
        for name, clip in clips:
            alias = f"{label} {next(aliases)}"
            api.enroll(alias, *people[name]["enroll"])
            verify(api, watch, f"/verify, {label}", alias, [clip], **options)

    aliases, few = itertools.count(), sure[:: len(sure) // 12]
    for label, form in UPLOADS.items():
        again(f"3 s {label}", [(name, encode(sound, *form)) for name, sound in few])
    judged = {"counts": lambda reply: reply.json().get("score") is not None}
    for label, seconds, step in (("1 s", 1, 1), ("30 s", 30, 1), ("10 min", 600, 4)):
        clips = [(name, encode(np.resize(one, seconds * RATE), *WAV)) for name, one in few[::step]]
        again(f"{label} WAV, any verdict", clips, **judged)
    for name, sound in few:
        issued = ok(api.post("/challenges", subject_id=name))["challenge_id"]
        label = "/verify, 3 s WAV with a challenge, any verdict"
        verify(api, watch, label, name, [encode(sound, *WAV)], challenge_id=issued, **judged)
    return sure


def throughput(deployment, key, people, sure):
    """Accepts a second, from two workers. The load generator shares their cores."""
    with deployment.serving(workers=2) as server:
        api, queues = server.api(key), []
        for turn in range(-(-600 // len(sure))):
            for name in dict(sure):
                ok(api.enroll(f"{name}-{turn}", *people[name]["enroll"]))
                own = [encode(sound, *WAV) for person, sound in sure if person == name]
                queues.append(
                    [api.request("/verify", [one], subject_id=f"{name}-{turn}") for one in own]
                )
        for request in itertools.chain(*queues):
            request.read()

        def send_all(requests):
            wire = Wire(server.port)
            return [json.loads(wire.send(request)[1]).get("decision") for request in requests]

        started = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            decisions = list(itertools.chain(*pool.map(send_all, queues)))
        took = time.perf_counter() - started
    assert decisions.count("accept") > 0.95 * len(decisions)
    return decisions.count("accept") / took


def voice(data):
    people, watch = people_of(data, "librispeech"), Stopwatch()
    probes = [
        (name, samples(clip)[: 3 * RATE]) for name, own in people.items() for clip in own["probe"]
    ]
    sounds = [sound for _, sound in probes[::3]]
    sherpa = np.median(peers.embed_all(peers.sherpa, sounds)[0][1])
    resemblyzer = np.median(peers.embed_all(peers.resemblyzer, sounds)[0][1])
    both = sum(1000 / times.mean() for _, times in peers.embed_all(peers.sherpa, sounds, 2))
    print(f"sherpa-onnx {sherpa:.1f} ms, and {both:.0f} a second in two processes")
    print(f"Resemblyzer {resemblyzer:.1f} ms")
    for model in ("The built-in model", "CAM++"):
        with deployed(campplus=model == "CAM++") as (deployment, key):
            with deployment.serving() as server:
                held = megabytes(server)
                sure = latency(server.api(key), watch, people, probes)
            ours, rate = watch.median(HEADLINE), throughput(deployment, key, people, sure)
        print(f"\n{model}: {sherpa / ours:.2f}x sherpa-onnx, {resemblyzer / ours:.2f}x Resemblyzer")
        print(f"{rate:.0f} accepts a second: {rate / both:.2f}x two sherpa-onnx processes")
        print(f"A worker starts at {held:.0f} MB")
        watch.report()


def precision(data):
    """CAM++ in eight bits against fp32, with the same gate, cohort and calibration."""
    eight_bits = fill(*read_kit("campplus"), peers.CHECKPOINT.read_bytes())
    if not peers.EXPORT.exists():
        peers.export_campplus()
    exact = copy.copy(eight_bits)
    draft = Draft.of(eight_bits, "fp32").adding({ENCODER_FILE: peers.EXPORT.read_bytes()})
    exact.modality = draft.build()
    rows = in_split(read_corpora([data / "librispeech"]), "test")
    for name, bundle in (("int8", eight_bits), ("fp32", exact)):
        print(f"CAM++ in {name}: EER {Comparisons(run_trials(bundle, rows)).curve.eer():.2%}")


def requests_of_every_modality(data):
    """For some people of each: a label, the modality, clips to enrol and probes."""
    rng = np.random.default_rng(0)

    def captured(clip):
        return wav(*capture(decode(clip, impulse.RATE), rng, 25), rate=impulse.RATE)

    def as_wav(clip):
        return encode(samples(clip), *WAV)

    for own in list(people_of(data, "ear-hd580").values())[:20]:
        probes = [[captured(clip)] for clip in own["probe"]]
        yield "ear, both ears", "ear", list(map(captured, own["enroll"])), probes
    for corpus, modality in (("emogator", "nonverbal"), ("breath-nose", "breath")):
        for own in list(people_of(data, corpus).values())[:10]:
            clips = list(map(as_wav, own["enroll"][:: len(own["enroll"]) // 10][:10]))
            probes = list(map(as_wav, own["probe"][:15]))
            yield f"{modality}, one sound", modality, clips, [[clip] for clip in probes[:6]]
            yield (
                f"{modality}, three sounds",
                modality,
                clips,
                [probes[at : at + 3] for at in (6, 9, 12)],
            )
    for own in list(people_of(data, "breath-stethoscope").values())[:10]:
        pieces = [[encode(piece, *WAV)] for piece in np.array_split(samples(own["probe"][0]), 10)]
        yield "breath, 3 s by stethoscope", "breath", [as_wav(own["enroll"][0])], pieces


def others(data):
    watch = Stopwatch()
    with deployed() as (deployment, key), deployment.serving() as server:
        api = server.api(key)
        for name, (label, modality, clips, probes) in enumerate(requests_of_every_modality(data)):
            kind = label.removesuffix(", one sound").removesuffix(", three sounds")
            enrol(api, watch, f"/enroll, {kind}", name, clips, modality=modality)
            for probe in probes:
                request = api.request("/identify", probe, modality=modality)
                watch.send(f"/identify, {label}", request)
                judged = {"counts": lambda reply: reply.json().get("score") is not None}
                verify(api, watch, f"/verify, {label}", name, probe, modality=modality, **judged)
    watch.report()


def soak(data, count=20_000):
    """A worker's memory over requests of every modality, and of ever different lengths."""
    rng, people = np.random.default_rng(0), people_of(data, "librispeech")
    speech = np.concatenate([samples(clip) for own in people.values() for clip in own["probe"][:2]])
    header, pcm = encode(speech, *WAV).split(b"data", 1)
    with deployed() as (deployment, key), deployment.serving(max_failures=count) as server:
        api, requests = server.api(key), []
        for name, (_, modality, clips, probes) in enumerate(requests_of_every_modality(data)):
            api.enroll(name, *clips, modality=modality)
            requests += [(name, probe, modality) for probe in probes]
        ok(api.enroll("speaker", *next(iter(people.values()))["enroll"]))
        show("Requests", "MB")
        for sent in range(count + 1):
            if sent % (count // 5) == 0:
                show(sent, f"{megabytes(server):.0f}")
            name, clips, modality = requests[rng.integers(len(requests))]
            if sent % 8:
                size, start = (
                    int(RATE * min(0.5 + rng.exponential(1.5), 40)),
                    rng.integers(180 * RATE),
                )
                clip = header + b"data" + bytes(4) + pcm[4 + 2 * start :][: 2 * size]
                name, clips, modality = "speaker", [clip], "voice"
            assert api.verify(name, *clips, modality=modality).status_code < 500


def main():
    parts = {"voice": voice, "precision": precision, "others": others, "soak": soak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
