PYTHON ?= python3
BIN := .venv/bin
BASE ?= python:3.15-slim
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

.PHONY: run test test-quick check docs bench lock image image-test

run: .venv/app.stamp  ## Open the app on loopback
	$(BIN)/streamlit run app.py $(ARGS)

test: .venv/dev.stamp  ## Run every test
	$(PYTEST) $(ARGS)

test-quick: .venv/dev.stamp  ## Run the tests that are marked neither browser nor slow
	$(PYTEST) -m "not browser and not slow" $(ARGS)

check: .venv/dev.stamp  ## Lint, and check the types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/dev.stamp  ## Generate the API reference and the screenshots
	$(BIN)/python -m docs.scripts.generate_reference
	$(BIN)/python -m docs.scripts.capture_screenshots

bench: .venv/dev.stamp  ## Print the tables of docs/reference/benchmarks.md
	$(BIN)/python -m benchmarks $(ARGS)

lock: .venv/dev.stamp  ## Pin pyproject.toml's dependencies in requirements.txt
	$(BIN)/uv pip compile pyproject.toml --universal --upgrade --python-version 3.15 --no-annotate \
		--custom-compile-command "make lock" --quiet --output-file requirements.txt

image:  ## Build the container with Docker
	docker build --build-arg BASE=$(BASE) --tag bayes-lab .

image-test: .venv/dev.stamp  ## Build it with buildah on a debootstrap base, and drive it (as root)
	deploy/build-image.sh
	$(BIN)/python -m pytest deploy/test_image.py

# The package itself is installed too, for the scripts that the app exports.
.venv/app.stamp: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

.venv/dev.stamp: .venv/app.stamp pyproject.toml
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable ".[dev]"
	touch $@
