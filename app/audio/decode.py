"""Bytes to samples, in memory, whatever the file is called."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain

import av
import numpy as np
from av.container import InputContainer

from app.audio.units import Floats, Seconds
from app.errors import Code, Problem

MAX_SECONDS: Seconds = 600
MIN_RATE, MAX_RATE = 8_000, 96_000
FORMATS = "WAV, FLAC, MP3, M4A/AAC, 3GP/AMR, CAF, AIFF, Ogg or WebM"

# Even an empty packet counts for this long, which bounds the work that a file can ask for.
_LEAST_PACKET: Seconds = 0.0025
_BATCH = 1 << 15
_OPTIONS = {
    # Without both lists FFmpeg follows playlists and scripts to files and hosts.
    "format_whitelist": "wav,flac,mp3,mov,aac,amr,caf,aiff,ogg,matroska",
    "protocol_whitelist": "none",
    # Each WAV packet is a round trip through Python, but the first is also searched (below).
    "max_size": "8192",
    # 16-bit WAV is searched for other codecs hidden in it; unbounded, that takes 20 ms.
    "max_probe_packets": "1",
}


def decode(
    data: bytes, rate: int, limit: Seconds = MAX_SECONDS, lowest_rate: int = MIN_RATE
) -> Floats:
    """Return one or two channels at `rate`, shaped (channels, samples)."""
    if not data:
        raise Problem(Code.UNSUPPORTED_AUDIO, "The file is empty.")
    try:
        with av.open(io.BytesIO(data), "r", options=_OPTIONS, metadata_errors="ignore") as file:
            blocks = list(_resampled(_frames(file, limit, lowest_rate), rate))
    except (av.FFmpegError, ValueError, OSError) as error:
        raise Problem(
            Code.UNSUPPORTED_AUDIO, f"The file is damaged, or is not {FORMATS} audio."
        ) from error
    return np.concatenate(blocks, axis=1) if blocks else np.zeros((1, 0), np.float32)


def decode_all(clips: Sequence[bytes], rate: int, lowest_rate: int = MIN_RATE) -> list[Floats]:
    """Decode the clips of one request, which share one limit on length."""
    decoded = []
    left = MAX_SECONDS
    for number, data in enumerate(clips, 1):
        try:
            decoded.append(decode(data, rate, left, lowest_rate))
        except Problem as problem:
            detail = f"Clip {number}: {problem.detail}"
            raise Problem(problem.code, detail, clip=number) from problem
        left -= decoded[-1].shape[1] / rate
    return decoded


def _frames(file: InputContainer, limit: Seconds, lowest_rate: int) -> Iterator[av.AudioFrame]:
    if not file.streams.audio:
        raise Problem(Code.UNSUPPORTED_AUDIO, "The file has no audio track.")
    stream = file.streams.audio[0]
    if stream.codec_context is None:
        raise Problem(Code.UNSUPPORTED_AUDIO, "The file's audio codec is not supported.")
    # Headers lie or say nothing about length, so it is counted here.
    seconds, decoded, skipped = 0.0, False, False
    for packet in file.demux(stream):
        try:
            frames = stream.decode(packet)
        except (av.InvalidDataError, av.PatchWelcomeError):
            # A recorder that stops abruptly leaves a broken packet, and FFmpeg can't decode the
            # packets with which AMR marks a pause.
            frames, skipped = [], True
        for frame in frames:
            _check_shape(frame, lowest_rate)
            decoded = True
            yield frame
        seconds += max(sum(frame.samples / frame.sample_rate for frame in frames), _LEAST_PACKET)
        if seconds > limit + 0.1:  # codecs pad their last frame
            raise Problem(
                Code.AUDIO_TOO_LONG, f"A request may hold {MAX_SECONDS / 60:g} minutes of audio."
            )
    if skipped and not decoded:
        raise Problem(Code.UNSUPPORTED_AUDIO, "None of the file's audio can be decoded.")


def _check_shape(frame: av.AudioFrame, lowest_rate: int) -> None:
    if not lowest_rate <= frame.sample_rate <= MAX_RATE:
        raise Problem(
            Code.UNSUPPORTED_AUDIO,
            f"The sample rate is {frame.sample_rate} Hz; send {lowest_rate} to {MAX_RATE} Hz.",
        )
    if frame.layout.nb_channels > 2:
        raise Problem(
            Code.UNSUPPORTED_AUDIO,
            f"The file has {frame.layout.nb_channels} channels; send mono or stereo.",
        )


def _resampled(frames: Iterator[av.AudioFrame], rate: int) -> Iterator[Floats]:
    # It would otherwise start a thread for each of the host's cores, for every clip.
    resampler = av.AudioResampler(format="fltp", rate=rate, threads=1)
    for batch in chain(_batched(frames), [None]):
        yield from (np.asarray(out.to_ndarray(), np.float32) for out in resampler.resample(batch))


def _batched(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    """A codec's frames are so short that handing each over costs more than resampling it."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= _BATCH:
            yield queue.read()
    if queue.samples:
        yield queue.read()
