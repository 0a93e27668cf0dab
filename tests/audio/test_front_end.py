import kaldi_native_fbank
import librosa
import numpy as np
import pytest

from app.audio.denoise import Denoising
from app.audio.front_end import FrontEnd
from tests.support.sounds import RATE, noise, probe, samples
from training.front_ends import KALDI_3D_SPEAKER, KALDI_WESPEAKER

SPEECH = samples(probe("john"))


@pytest.mark.parametrize(
    ("front_end", "window", "scale"),
    [(KALDI_3D_SPEAKER, "povey", 1), (KALDI_WESPEAKER, "hamming", 32_768)],
)
def test_it_matches_kaldi(front_end, window, scale):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins = 80
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(RATE, (SPEECH * scale).tolist())
    expected = np.stack([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])
    np.testing.assert_allclose(front_end(SPEECH), expected - expected.mean(axis=0), atol=5e-3)


def test_it_matches_librosa():
    ours = FrontEnd(fft=400, bands=40, low=0, high=8000, mel="slaney", level=None, log_floor=None)
    filters = librosa.filters.mel(sr=RATE, n_fft=400, n_mels=40)
    expected = filters @ np.abs(librosa.stft(SPEECH, n_fft=400, hop_length=160, center=False)) ** 2
    np.testing.assert_allclose(ours(SPEECH), expected.T, rtol=2e-3, atol=1e-9)


@pytest.mark.parametrize("front_end", [FrontEnd(), FrontEnd(denoise=Denoising())])
def test_a_batch_is_its_clips_one_by_one(front_end):
    batch = np.stack([SPEECH[:RATE], 0.01 * SPEECH[RATE : 2 * RATE]])
    np.testing.assert_allclose(front_end(batch), [front_end(clip) for clip in batch], atol=1e-4)


def test_wavelet_denoising_takes_noise_off_and_leaves_clean_speech():
    def error(heard):
        return np.square(heard - SPEECH).mean()

    noisy = SPEECH + noise(len(SPEECH) / RATE, level=SPEECH.std() / 2)
    assert error(Denoising()(noisy)) < 0.6 * error(noisy)
    assert error(Denoising()(SPEECH)) < 0.001 * SPEECH.var()
    assert not Denoising()(np.zeros(401, np.float32)).any()


def test_a_front_end_that_denoises_says_so_and_others_keep_their_hash():
    hybrid = FrontEnd(cepstra=40, denoise=Denoising())
    hiss = noise(1)
    assert hybrid(hiss).dtype == np.float32
    assert hybrid(hiss)[:, 0].mean() < FrontEnd(cepstra=40)(hiss)[:, 0].mean() - 10
    assert "denoise" in hybrid.model_dump_json(exclude_defaults=True)
    assert FrontEnd().model_dump_json(exclude_defaults=True) == "{}"
    with pytest.raises(ValueError, match="discrete wavelet"):
        Denoising(wavelet="morl")
