// The phone's part: record the digits, and send them to Earmark with the token.

const [form, inputs, digits, status, done] = [
  "form",
  "fieldset",
  "#digits",
  "[role=status]",
  "#done",
].map((one) => document.querySelector(one));

async function post(url, body, headers) {
  const response = await fetch(url, { method: "POST", body, headers }).catch(() => {
    throw new Error(
      `No answer from ${url}. Earmark must list ${location.origin} in EARMARK_CORS_ORIGINS.`,
    );
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

async function recordUntilDone() {
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const recorder = new MediaRecorder(stream);
  recorder.start();
  done.hidden = false;
  done.onclick = () => recorder.stop();
  done.focus();
  const { data } = await new Promise((resolve) => (recorder.ondataavailable = resolve));
  done.hidden = true;
  for (const track of stream.getTracks()) track.stop();
  return data;
}

async function pay(payment) {
  const { id, token, challenge, upload_to } = await post("payments", JSON.stringify(payment), {
    "Content-Type": "application/json",
  });
  digits.textContent = challenge.digits;
  let [outcome, advice] = ["pending", ""];
  while (outcome === "pending") {
    status.textContent = `${advice} Say the digits one by one.`;
    const clip = new FormData();
    clip.append("audio", await recordUntilDone());
    // 2. The reply is only for advice: it is the bank that finds out whether to pay.
    advice = (await post(upload_to, clip, { Authorization: `Bearer ${token}` })).advice ?? "";
    outcome = (await post(`payments/${id}`)).status;
  }
  return outcome === "paid" ? "Paid." : `Declined. ${advice}`;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const payment = Object.fromEntries(new FormData(form));
  inputs.disabled = true;
  status.textContent = await pay(payment).catch((error) => error.message);
  [inputs.disabled, digits.textContent] = [false, ""];
};
