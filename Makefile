BIN := .venv/bin
# Marker files. The first names the Python version, so that an environment of another version is replaced.
ENVIRONMENT := .venv/python-$(shell cat .python-version)
DEPENDENCIES := .venv/installed
# Wheels only, so that no compiler is needed.
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --only-binary :all:

.PHONY: demo test lint benchmark

demo: $(DEPENDENCIES)
	$(BIN)/svr-online demo

# TESTS selects test files or directories. The default is all of them.
test: $(DEPENDENCIES)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 $(TESTS)

lint: $(DEPENDENCIES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA is the directory of real logs, and ONLY selects suites: see docs/benchmarks.md.
benchmark: $(DEPENDENCIES)
	$(PIP_INSTALL) --editable '.[benchmarks]'
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(if $(ONLY),--only $(ONLY))

$(DEPENDENCIES): $(ENVIRONMENT) pyproject.toml
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@

$(ENVIRONMENT):
	scripts/create-environment .venv
	touch $@
