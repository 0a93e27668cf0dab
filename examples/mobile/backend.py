"""A bank's back end, which has a payment approved by voice. See ../README.md to run it."""

import argparse
import hashlib
import os
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from app.client import Earmark, EarmarkProblem  # in your project, your copy of that file


class Payment(BaseModel):
    amount: str
    payee: str

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


def create_bank(earmark_url: str, key: str, customer: str) -> FastAPI:
    """A real bank takes `customer` from its own sign-in, and never from the phone."""
    bank, earmark = FastAPI(openapi_url=None), Earmark(earmark_url, key)
    waiting: dict[str, Payment] = {}

    @bank.post("/payments")
    def begin(payment: Payment) -> dict[str, object]:
        """1. Mint a token for this customer and this payment. The phone never gets the key."""
        try:
            minted = earmark.mint_token(customer, "verify", context=payment.digest())
        except EarmarkProblem as problem:
            raise HTTPException(409, problem.detail) from problem
        waiting[minted["id"]] = payment
        return {"upload_to": f"{earmark_url}/verify", **minted}

    @bank.post("/payments/{token_id}")
    def finish(token_id: str) -> dict[str, object]:
        """3. Ask Earmark what happened, whatever the phone says, and act on it once."""
        if token_id not in waiting:
            raise HTTPException(404, "There is no such payment.")
        try:
            state = earmark.read_token(token_id)
        except EarmarkProblem as problem:
            raise HTTPException(409, problem.detail) from problem
        if state["status"] == "pending":
            return {"status": "pending"}
        payment, result = waiting.pop(token_id, None), state["result"] or {}
        accepted = state["status"] == "completed" and result.get("decision") == "accept"
        # A known fraudster may be the one who enrolled. A real bank would pass these to its staff.
        trusted = accepted and result["watchlist"]["status"] == "clear"
        paid = trusted and payment is not None and state["context"] == payment.digest()
        return {"status": "paid" if paid else "declined"}

    bank.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return bank


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("customer", help="a subject who is enrolled by voice")
    parser.add_argument("--port", type=int, default=8001)
    options = parser.parse_args()
    if not (key := os.environ.get("EARMARK_API_KEY")):
        parser.error("set EARMARK_API_KEY")
    url = os.environ.get("EARMARK_URL", "http://127.0.0.1:8000").rstrip("/")
    uvicorn.run(create_bank(url, key, options.customer), port=options.port)
