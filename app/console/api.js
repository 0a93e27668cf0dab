// Calling the service. The key is held in memory only, so it goes with the page.

let key = "";

export class Problem extends Error {
  constructor(reply) {
    super(reply.detail);
    this.reply = reply;
  }
}

export function useKey(secret) {
  key = secret.trim();
}

async function send(method, path, body, headers = {}) {
  let response;
  try {
    response = await fetch(path, {
      method,
      body,
      headers: { ...headers, Authorization: `Bearer ${key}` },
    });
  } catch {
    throw new Error("The service didn't answer. Check the connection, and try again.");
  }
  if (response.status === 204) return null;
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  if (response.status === 401) dispatchEvent(new Event("unauthenticated"));
  throw new Problem(reply?.code ? reply : { detail: `The reply was HTTP ${response.status}.` });
}

/** Name and value pairs: one for each item of a list, and none for what is empty. */
const filled = (fields) =>
  Object.entries(fields)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value !== "" && value != null);
const withQuery = (path, query) => `${path}?${new URLSearchParams(filled(query))}`;

export const of = (route, id) => `${route}/${encodeURIComponent(id)}`;

export const get = (path, query = {}) => send("GET", withQuery(path, query));

export const remove = (path, query = {}) => send("DELETE", withQuery(path, query));

export const post = (path, body) =>
  send("POST", path, JSON.stringify(body), { "Content-Type": "application/json" });

export function upload(path, fields, clips) {
  const form = new FormData();
  for (const [name, value] of filled(fields)) form.append(name, value);
  for (const clip of clips) form.append("audio", clip, "clip");
  return send("POST", path, form);
}
