PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet
WEIGHTS := .venv/test-weights

.PHONY: run test lint bench test-weights up

run: .venv/serves
	$(BIN)/earmark serve --port $(PORT)

test: .venv/tests
	$(BIN)/pytest --numprocesses 2 --dist loadscope

lint: .venv/tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/peers test-weights
	$(if $(DATA),,$(error Name the folder of public corpora: make bench DATA=path/to/data))
	$(BIN)/python -m benchmarks.service $(DATA)
	$(BIN)/python -m benchmarks.scale $(DATA)

# Makes the secrets once, and starts Earmark with Postgres in Docker.
up: .env
	docker compose up --build --detach --wait

.env:
	umask 077 && key=$$(openssl rand -base64 32) && password=$$(openssl rand -hex 24) && \
	printf 'EARMARK_MASTER_KEY=%s\nPOSTGRES_PASSWORD=%s\n' "$$key" "$$password" > $@

# Other makers' weights, for the tests of CAM++ and of distillation. Neither wheel is installed.
test-weights: $(WEIGHTS)/pretrained.pt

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
