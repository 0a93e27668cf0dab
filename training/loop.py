"""The one training loop: seeded, resumable, and spread over processes by `torchrun`."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from app.errors import EarmarkError
from training.progress import console
from training.recipe import Schedule

Batch = dict[str, NDArray[Any]]


class Task(nn.Module, ABC):
    """Networks with their data. `forward(batch, progress)` returns named losses."""

    @abstractmethod
    def batch(self, size: int, rng: np.random.Generator) -> Batch: ...


@dataclass(frozen=True)
class Worker:
    """This process's place in the run."""

    rank: int
    count: int
    device: torch.device

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def has_bf16(self) -> bool:
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        capabilities = torch.cpu.get_capabilities()
        return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """Let the leader fill a cache before the others read it."""
        if not self.leads:
            distributed.barrier()
        yield
        if self.leads and self.count > 1:
            distributed.barrier()


@contextmanager
def join_run() -> Iterator[Worker]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield Worker(0, 1, device)
        return
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=12))
    try:
        yield Worker(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        distributed.destroy_process_group()


def train(
    task: Task,
    schedule: Schedule,
    worker: Worker,
    *,
    seed: int,
    checkpoint: Path,
    identity: str,
    validate: Callable[[], str] | None = None,
) -> None:
    """Train `task` in place. `identity` names what a checkpoint must share with this run."""
    task.to(worker.device)
    optimisers = _optimisers(task, schedule)
    first = _resume(task, optimisers, checkpoint, identity, worker)
    model = DistributedDataParallel(task) if worker.count > 1 else task
    size, bf16 = max(2, schedule.batch // worker.count), worker.has_bf16
    started, recent = time.monotonic(), []
    for step in range(first, schedule.steps):
        # A step's data depends on its number alone, so a resumed run continues exactly.
        arrays = task.batch(size, np.random.default_rng([seed, step, worker.rank]))
        batch = {name: torch.from_numpy(array).to(worker.device) for name, array in arrays.items()}
        with torch.autocast(worker.device.type, torch.bfloat16, enabled=bf16):
            losses = model(batch, step / schedule.steps)
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(task.parameters(), 5.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _learning_rate(step, schedule)
            optimiser.step()
            optimiser.zero_grad()
        recent.append([loss.item() for loss in losses.values()])

        done = step + 1
        saves = done % schedule.checkpoint_every == 0 or done == schedule.steps
        if worker.leads and (saves or done % 50 == 0):
            left = (time.monotonic() - started) / (done - first) * (schedule.steps - done)
            means = zip(losses, np.mean(recent, axis=0), strict=True)
            parts = [f"{checkpoint.stem} {done}/{schedule.steps}"]
            parts += [f"{name} {mean:.3f}" for name, mean in means]
            parts.append(f"{timedelta(seconds=round(left))} left")
            if saves:
                _save(task, optimisers, done, checkpoint, identity)
            if saves and validate:
                task.eval()
                parts.append(validate())
                task.train()
            console.print("  ".join(parts))
            recent.clear()
    task.cpu().eval()


def start_from(checkpoint: Path, take: Callable[[dict[str, Tensor]], None]) -> None:
    """Hand `take` the weights of an earlier run."""
    try:
        take(torch.load(checkpoint, map_location="cpu", weights_only=True)["task"])
    except (RuntimeError, KeyError, UnpicklingError) as error:
        raise EarmarkError(f"{checkpoint} is not a checkpoint of this network.") from error


def _optimisers(task: Task, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Muon for the convolutions' matrices, and AdamW for the rest."""
    trained = {name: value for name, value in task.named_parameters() if value.requires_grad}
    matrices = [trained.pop(name) for name in list(trained) if name.endswith(".matrix")]
    decay = schedule.weight_decay
    adam = torch.optim.AdamW(trained.values(), weight_decay=decay / 4, fused=True)
    if not matrices:  # they are frozen
        return [adam]
    return [torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw"), adam]


def _learning_rate(step: int, schedule: Schedule) -> float:
    warm_up = min(1.0, (step + 1) / min(200, schedule.steps / 10))
    return schedule.learning_rate * warm_up * (1 + math.cos(math.pi * step / schedule.steps)) / 2


def _save(
    task: Task, optimisers: list[torch.optim.Optimizer], step: int, path: Path, identity: str
) -> None:
    state = {
        "identity": identity,
        "step": step,
        "task": task.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    torch.save(state, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _resume(
    task: Task, optimisers: list[torch.optim.Optimizer], path: Path, identity: str, worker: Worker
) -> int:
    if not path.exists():
        return 0
    state: dict[str, Any] = torch.load(path, map_location=worker.device, weights_only=True)
    if state["identity"] != identity:
        raise EarmarkError(
            f"{path} comes from another recipe or other data. Delete it, or choose another --work."
        )
    task.load_state_dict(state["task"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    if worker.leads:
        console.print(f"Resuming {path.stem} from step {state['step']}")
    return int(state["step"])
