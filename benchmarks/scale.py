"""A large store: searching it, starting on it and looking after it.

python -m benchmarks.scale DATA [SIZE ...]

The test people are enrolled over HTTP. The rest are random templates, written to the database as
the service would write them.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sqlalchemy import update

from app.biometrics.profile import Embedding, Profile, Template, unit
from app.flows.lookup import holding
from app.flows.start import open_service, operator
from app.settings import Settings
from app.store import profiles, subjects, tables
from benchmarks.service import deployed, people_of, verify
from benchmarks.stopwatch import WAV, Stopwatch, megabytes
from tests.support.api import ok
from tests.support.bundles import built_in
from tests.support.deployment import new_master_key
from tests.support.sounds import RATE, encode, samples

BATCH = 20_000
ENROLLED = {"event": "enroll", "outcome": "enrolled"}
SIZE = len(built_in().spec.verifier.centre)


def vectors_from(start):
    return unit(np.random.default_rng(start).standard_normal((BATCH, SIZE), np.float32))


def copy(connection, table, rows):
    command = f"COPY {table.name} ({', '.join(rows[0])}) FROM STDIN"
    with connection.connection.cursor().copy(command) as stream:
        for row in rows:
            stream.write_row(list(row.values()))


def fill(service, first, last):
    for start in range(first, last, BATCH):
        with service.database.write() as connection:
            tenant, now = operator(service, connection).tenant, service.clock()
            [example] = profiles.page(connection, tenant, "", 1, now)
            people, held, entries = [], [], []
            for number, vector in enumerate(vectors_from(start), start):
                people.append(subjects.row_for(tenant, f"made-{number}", now))
                ref, template = (
                    people[-1]["ref"],
                    Template(vector=vector, seconds=8, machines=[None]),
                )
                profile = Profile(
                    embeddings=[Embedding(vector=vector, seconds=8)], template=template
                )
                stored = holding(replace(example, id=tables.new_id(), subject_ref=ref), profile)
                held.append(profiles.row_for(tenant, stored, tenant.revision + len(held) + 1))
                entry = {"id": tables.new_id(), "at": now, "subject_ref": ref, **ENROLLED}
                entries.append(entry | {"tenant_id": tenant.id, "details": json.dumps({})})
            for table, rows in (
                (tables.subjects, people),
                (tables.profiles, held),
                (tables.audit, entries),
            ):
                copy(connection, table, rows)
            connection.execute(update(tables.tenants).values(revision=tenant.revision + BATCH))
    with service.database.read() as connection:
        connection.exec_driver_sql("ANALYZE")
        connection.exec_driver_sql("CHECKPOINT")


def exact_winners(service, clips, size):
    """The id that an fp32 scan, followed by the verifier on its best 200, puts first."""
    bundle = built_in()
    probes = [bundle.modality.probe([samples(clip)[None]]).embedding for clip in clips]
    with service.database.read() as connection:
        tenant, now = operator(service, connection).tenant, service.clock()
        real = profiles.page(connection, tenant, "", 40, now)
        owners = subjects.by_ref(connection, tenant, [one.subject_ref for one in real])
    candidates = {
        owners[one.subject_ref].subject_id: Template.model_validate_json(one.template)
        for one in real
    }
    for start in range(0, size, BATCH):
        vectors = vectors_from(start)
        for probe in probes:
            for row in np.argpartition(vectors @ probe.vector, -4)[-4:]:
                candidates[f"made-{start + row}"] = Template(
                    vector=vectors[row], seconds=8, machines=[None]
                )
    return [
        list(candidates)[row]
        for row in bundle.scores(list(candidates.values()), probes).argmax(axis=0)
    ]


def measure(deployment, key, service, people, size, turn):
    watch = Stopwatch()
    probes = [
        (name, encode(samples(clip)[: 3 * RATE], *WAV))
        for name, own in people.items()
        for clip in own["probe"][turn::4]
    ]
    started = time.perf_counter()
    with deployment.serving() as server:
        api = server.api(key)
        ok(api.verify(*probes[0]))
        took = time.perf_counter() - started
        print(f"\n{size:,} profiles. Start to first verification: {took:.1f} s")
        before, started = megabytes(server), time.perf_counter()
        api.http.timeout = 600
        ok(api.identify(probes[0][1]))
        print(f"First /identify: {time.perf_counter() - started:.1f} s")
        print(f"Gallery: {(megabytes(server) - before) * 1e6 / size:.0f} bytes a profile")
        winners = []
        for name, clip in probes[1:]:
            verify(api, watch, "/verify", name, [clip])
            found = ok(watch.send("/identify", api.request("/identify", [clip])))
            winners.append(found["candidates"][0]["subject_id"])
        exact = exact_winners(service, [clip for _, clip in probes[1:]], size)
        print(f"Same winner as fp32: {np.sum(np.equal(winners, exact))} of {len(exact)}")

        def timed(label, method, path, **query):
            request = api.http.build_request(method, path, params=query)
            return ok(watch.send(label, request))

        for number, (name, own) in enumerate(list(people.items())[:8]):
            request = api.request(
                "/enroll", own["enroll"], subject_id=f"new-{name}", consent="true"
            )
            watch.send("/enroll", request)
            timed("List 100 subjects", "GET", "/subjects")
            timed("Audit of one subject", "GET", "/audit", subject_id=f"made-{size // 2 + number}")
            timed("Audit of a rare event", "GET", "/audit", event="key_created")
            timed("Audit of an outcome that never came", "GET", "/audit", outcome="match")
            timed("Search subjects for text that none has", "GET", "/subjects", contains="zz")
            timed("Count recent outcomes", "GET", "/activity")
            timed("List models", "GET", "/models")
            timed("Erase a subject", "DELETE", f"/subjects/new-{name}")

        # The service in this process is another replica.
        searched = ok(api.identify(probes[0][1]))["searched"]
        with service.database.write() as connection:
            tenant, now = operator(service, connection).tenant, service.clock()
            [example] = profiles.page(connection, tenant, "", 1, now)
            ref = subjects.lock_or_create(connection, tenant, "elsewhere", now).ref
            profiles.save(connection, tenant, replace(example, id=tables.new_id(), subject_ref=ref))
        request = api.request("/identify", [probes[0][1]])
        found = ok(watch.send("/identify, just after another replica's enrolment", request))
        assert found["searched"] == searched + 1
        ok(api.delete("/subjects", "elsewhere"))
    watch.report()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args()
    people = people_of(options.data, "librispeech")
    with deployed() as (deployment, key):
        with deployment.serving() as server:
            for name, own in people.items():
                ok(server.api(key).enroll(name, *own["enroll"]))
        service, filled = open_service(Settings(**deployment.settings)), 0
        for turn, size in enumerate(options.sizes):
            fill(service, filled, size)
            measure(deployment, key, service, people, filled := size, turn)
        started = time.perf_counter()
        deployment.run("master-key", "rotate", new_master_key=new_master_key())
        print(f"`earmark master-key rotate`: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
