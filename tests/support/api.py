"""The HTTP API, as a back end would call it."""

from urllib.parse import quote

import httpx


class Api:
    def __init__(self, url, key=None):
        self.url, self.key = url, key
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        # The servers are plain HTTP, and loading certificates would take 20 ms a client.
        self.http = httpx.Client(
            base_url=url, headers=self.headers, timeout=60, verify=False, trust_env=False
        )

    def using(self, key):
        return Api(self.url, key)

    def request(self, route, clips, once=None, parts=None, **fields):
        """`once` is the Idempotency-Key, and `parts` has more clips by modality."""
        named = [(f"audio.{name}", clip) for name, own in (parts or {}).items() for clip in own]
        return self.http.build_request(
            "POST",
            route,
            data={name: value for name, value in fields.items() if value is not None},
            files=[
                (name, ("clip", clip))
                for name, clip in [*(("audio", one) for one in clips), *named]
            ],
            headers={"Idempotency-Key": once} if once else {},
        )

    def enroll(self, subject_id, *clips, consent="true", **fields):
        fields |= {"subject_id": subject_id, "consent": consent}
        return self.http.send(self.request("/enroll", clips, **fields))

    def verify(self, subject_id, *clips, **fields):
        return self.http.send(self.request("/verify", clips, subject_id=subject_id, **fields))

    def identify(self, *clips, **fields):
        return self.http.send(self.request("/identify", clips, **fields))

    def watch(self, label, *clips, **fields):
        return self.http.send(self.request("/watchlist", clips, label=label, **fields))

    def get(self, route, subject_id=None, **query):
        return self.http.get(_path(route, subject_id), params=query)

    def delete(self, route, subject_id=None, **query):
        return self.http.delete(_path(route, subject_id), params=query)

    def post(self, route, **body):
        return self.http.post(route, json=body)

    def subject(self, subject_id):
        return ok(self.get("/subjects", subject_id))

    def audit(self, **query):
        return ok(self.get("/audit", **query))["items"]


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json() if reply.content else None


def problem(reply):
    """Its code, once the reply has proved to be a whole problem."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    body = reply.json()
    assert body["status"] == reply.status_code >= 400
    assert body["detail"]
    return body["code"]


def _path(route, subject_id):
    return route if subject_id is None else f"{route}/{quote(subject_id, safe='')}"
