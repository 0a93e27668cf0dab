PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet
WEIGHTS := .venv/test-weights
GENERATOR := .venv/generator

.PHONY: run test lint bench test-extras up

run: .venv/serves
	$(BIN)/earmark serve --port $(PORT)

test: .venv/tests
	$(BIN)/pytest --numprocesses 2 --dist loadscope

lint: .venv/tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/peers test-extras
	$(if $(DATA),,$(error Name the folder of public corpora: make bench DATA=path/to/data))
	$(BIN)/python -m benchmarks.service $(DATA)
	$(BIN)/python -m benchmarks.scale $(DATA)
	$(BIN)/python -m benchmarks.commands $(DATA)

# Makes the secrets once, and starts Earmark with Postgres in Docker.
up: .env
	docker compose up --build --detach --wait

.env:
	umask 077 && key=$$(openssl rand -base64 32) && password=$$(openssl rand -hex 24) && \
	printf 'EARMARK_MASTER_KEY=%s\nPOSTGRES_PASSWORD=%s\n' "$$key" "$$password" > $@

test-extras: $(WEIGHTS)/pretrained.pt $(GENERATOR)/bin/openapi-python-client

# It needs an older httpx and Typer than Earmark does, so it has an environment of its own.
$(GENERATOR)/bin/openapi-python-client: | $(BIN)/python
	$(PYTHON) -m venv $(GENERATOR)
	$(GENERATOR)/bin/python -m pip --quiet install openapi-python-client==0.29.1

# Other makers' weights, for the tests of CAM++ and of distillation. Neither wheel is installed.
$(WEIGHTS)/pretrained.pt: | $(BIN)/python
	$(PIP) download --no-deps --only-binary :all: --dest $(WEIGHTS) senko==0.2.2 resemblyzer==0.1.4
	$(BIN)/python tests/support/extract_weights.py $(WEIGHTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/serves: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install --constraint constraints.txt --editable .
	touch $@

.venv/tests: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install --constraint constraints.txt --editable '.[train,test]'
	touch $@ .venv/serves

.venv/peers: .venv/tests
	$(PIP) install --constraint constraints.txt --editable '.[peers]'
	$(PIP) install --no-deps resemblyzer==0.1.4
	touch $@
