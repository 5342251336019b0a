VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow install lint stubs bench

demo: install
	$(BIN)/askless demo

# One thread a worker, or they spin against each other. In file order, the slow cluster tests start first.
# The tests start hundreds of processes, which must not each compile the source again.
test: MARKS = not slow and not public_tasks
test-slow: MARKS = slow
test test-slow: $(VENV)/.dev
	$(BIN)/python -m compileall -q src services harness
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -q -rs -m '$(MARKS)'

install: $(VENV)/.installed

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/stubs.py --check
	$(BIN)/python scripts/commands.py --check

stubs: $(VENV)/.dev
	$(BIN)/python scripts/stubs.py
	$(BIN)/python scripts/commands.py

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.peers

$(VENV)/.installed: pyproject.toml constraints.txt
	scripts/install.sh $(VENV) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt
	scripts/install.sh $(VENV) --editable '.[$*]'
	touch $(VENV)/.installed $@
