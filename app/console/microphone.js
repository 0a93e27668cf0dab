// Recording, with a running guess at how much of it is sound. The service has the last word.

const TICK = 0.04;
const SILENCE = -60;
// Sounds that are nearer than this, in seconds, count as one.
const GAP = 0.5;
const REFUSALS = {
  NotAllowedError: "The browser may not use the microphone. Allow it for this site, or add a file.",
  NotFoundError: "There is no microphone. Plug one in, or add a file.",
};

/** Calls `onTick` with {level, elapsed, seconds, sounds}. Resolves to {stop, clip}. */
export async function record(onTick) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers record only over HTTPS, or on localhost. Add a file instead.");
  }
  // Clean-up changes a voice, and removes breath.
  const audio = {
    echoCancellation: false,
    noiseSuppression: false,
    autoGainControl: false,
    channelCount: 1,
  };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(REFUSALS[error.name] ?? `The microphone could not be opened: ${error.message}`);
  });
  const recorder = new MediaRecorder(stream, { audioBitsPerSecond: 96_000 });
  const context = new AudioContext();
  const analyser = new AnalyserNode(context, { fftSize: 2048 });
  context.createMediaStreamSource(stream).connect(analyser);

  const [samples, levels, started] = [new Float32Array(analyser.fftSize), [], performance.now()];
  const timer = setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    const power = samples.reduce((sum, sample) => sum + sample * sample, 1e-9) / samples.length;
    levels.push(10 * Math.log10(power));
    const elapsed = (performance.now() - started) / 1000;
    const level = Math.max(0, 1 - levels.at(-1) / SILENCE);
    onTick({ level, elapsed, ...heard(levels, elapsed / levels.length) });
  }, 1000 * TICK);

  const clip = new Promise((resolve) => {
    recorder.addEventListener("dataavailable", ({ data }) => {
      clearInterval(timer);
      for (const track of stream.getTracks()) track.stop();
      context.close();
      resolve(data);
    });
  });
  recorder.start();
  return { clip, stop: () => recorder.stop() };
}

function heard(levels, step) {
  const sorted = levels.toSorted((one, other) => one - other);
  const [floor, peak] = [0.1, 0.98].map((share) => sorted[Math.floor(share * sorted.length)]);
  const bar = Math.max(SILENCE, floor + 8, peak - 30);
  const loud = [...levels.keys()].filter((at) => levels[at] > bar);
  const starts = loud.filter((at, number) => !number || (at - loud[number - 1]) * step > GAP);
  return { seconds: loud.length * step, sounds: starts.length };
}
