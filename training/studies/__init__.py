"""The papers' experiments: one module each, with a `run(Setting) -> Findings`."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING

from app.errors import EarmarkError

if TYPE_CHECKING:
    from training.study import Findings, Setting


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def load(name: str) -> "Callable[[Setting], Findings]":
    """Import one study alone, since some need PyTorch and some don't."""
    if name not in names():
        raise EarmarkError(f"There is no study called {name}. Choose from {', '.join(names())}.")
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    run: Callable[[Setting], Findings] = module.run
    return run
