"""Clips to send: the example voices, and sounds made here."""

import io
from functools import cache

import av
import numpy as np
from scipy.io import wavfile

from app.audio.decode import decode
from tests.support.needs import ROOT

RATE = 16_000
VOICES = ROOT / "examples" / "voices"
NAMES = ("john", "cori", "ljspeech")


@cache
def enrolment(name):
    """Two clips of about 5 s."""
    return [(VOICES / name / f"enroll-{number}.flac").read_bytes() for number in (1, 2)]


@cache
def probe(name):
    return (VOICES / name / "probe.wav").read_bytes()


def samples(clip):
    return decode(clip, RATE)[0]


def wav(*channels, rate=RATE):
    file = io.BytesIO()
    wavfile.write(file, rate, np.stack(channels, axis=1).astype(np.float32))
    return file.getvalue()


def noise(seconds, level=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


@cache
def john_says(name):
    """`sentence-1` to `-10`, `phrase-1` to `-5` (the same words), or `digit-0` to `-9`."""
    return (ROOT / "tests" / "fixtures" / "john" / f"{name}.opus").read_bytes()


def sentence(number):
    return john_says(f"sentence-{number}")


def spoken(digits):
    return np.concatenate([samples(john_says(f"digit-{digit}")) for digit in digits])


def encode(sound, container, codec, rate, layout="mono", **options):
    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
        frame.sample_rate = RATE
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def remux(clip, container):
    file = io.BytesIO()
    with av.open(io.BytesIO(clip)) as source, av.open(file, "w", container) as output:
        stream = output.add_stream_from_template(source.streams.audio[0], opaque=True)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return file.getvalue()


SILENCE = wav(np.zeros(3 * RATE))


def _john_as(*arguments, **options):
    return cache(lambda: encode(samples(probe("john")), *arguments, **options))


def _with_length(length):
    def make():
        at = probe("john").index(b"data") + 4
        size = length.to_bytes(4, "little")
        return b"RIFF" + size + probe("john")[8:at] + size + probe("john")[at + 4 :]

    return make


# John's probe, as recorders write it. FFmpeg can't encode AMR or GSM, so SoX made those.
FORMATS = {
    "wav 8-bit": _john_as("wav", "pcm_u8", 22_050),
    "wav 16-bit stereo": _john_as("wav", "pcm_s16le", 44_100, "stereo"),
    "wav extensible 96 kHz": _john_as("wav", "pcm_s24le", 96_000),
    "wav float": _john_as("wav", "pcm_f32le", 48_000),
    "wav double": _john_as("wav", "pcm_f64le", 16_000),
    "wav mu-law": _john_as("wav", "pcm_mulaw", 8_000),
    "wav a-law": _john_as("wav", "pcm_alaw", 8_000),
    "wav ima adpcm": _john_as("wav", "adpcm_ima_wav", 8_000),
    "wav ms adpcm": _john_as("wav", "adpcm_ms", 11_025),
    "wav gsm": (ROOT / "tests/fixtures/john-gsm.wav").read_bytes,
    "wav length zero": _with_length(0),
    "wav length unknown": _with_length(0xFFFFFFFF),
    "wav length too long": _with_length(0x7FFF0000),
    "wav cut mid-sample": lambda: probe("john")[:-1],
    "flac": _john_as("flac", "flac", 44_100),
    "mp3": _john_as("mp3", "libmp3lame", 44_100),
    "m4a": _john_as("ipod", "aac", 44_100),
    "aac": _john_as("adts", "aac", 32_000),
    "3gp": _john_as("3gp", "aac", 16_000),
    "amr": (ROOT / "tests/fixtures/john.amr").read_bytes,
    "3gp amr": lambda: remux(FORMATS["amr"](), "3gp"),
    "caf": _john_as("caf", "alac", 44_100),
    "aiff": _john_as("aiff", "pcm_s16be", 44_100),
    "ogg opus": _john_as("ogg", "libopus", 48_000),
    "webm opus": _john_as("webm", "libopus", 48_000, live="1"),
    "mp4 fragmented": _john_as("mp4", "aac", 48_000, movflags="frag_keyframe+empty_moov"),
}
