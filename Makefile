# Every target sets up what it needs in .venv. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

CODE := core noise-models schedulers node storage network motifs ranks engine sst-components
CXX_FILES := $(shell find $(CODE) benchmarks examples tests -name '*.[ch]pp' -o -name '*.[ch]')
BUILD_INPUTS := $(shell find $(CODE) -type f -not -name '*.pyc') CMakeLists.txt \
                $(shell find python-configs analysis -type d -not -name __pycache__)
# Installing SST later must build the element library, so its path is part of the stamp's name.
INSTALLED := $(VENV)/installed$(subst /,-,$(shell command -v sst-config))

.PHONY: install demo test test-cpp lint format docs reproduce sanitize bench clean

install: $(INSTALLED)

$(VENV)/tools: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check scikit-build-core nanobind nlohmann-json==3.12.0 cmake ninja
	touch $@

$(INSTALLED): $(VENV)/tools $(BUILD_INPUTS)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation \
	    --config-settings=build-dir=build/release --editable '.[test]'
	@# pip leaves this out for an editable installation, and with PYTHONDONTWRITEBYTECODE so does Python.
	$(BIN)/python -m compileall -q python-configs analysis
	rm -f $(VENV)/installed*
	touch $@

$(VENV)/extra-%: $(VENV)/tools | $(INSTALLED)
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['$*'], sep='\n')" \
	    | $(BIN)/pip install --quiet --disable-pip-version-check --requirement /dev/stdin
	touch $@

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py demo.png

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

# In the installation's build folder, whose libraries are compiled already.
test-cpp: $(INSTALLED)
	cmake -S . -B build/release
	cmake --build build/release --target unit-tests
	build/release/tests/cpp/unit-tests

lint: $(INSTALLED) $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	bash .ci/check-python
	$(BIN)/python .ci/tidy.py build/release $(filter %.cpp,$(CXX_FILES))
	if mpi=$$(mpicc --showme:incdirs 2>/dev/null); then \
	    $(BIN)/clang-tidy --quiet motifs/mpi/tracer/tracer.c -- $$(printf -- '-isystem %s ' $$mpi); \
	else echo "clang-tidy skips the tracer, which needs Open MPI"; fi

format: $(VENV)/extra-lint
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

docs: $(INSTALLED) $(VENV)/extra-docs
	$(BIN)/mkdocs build --strict

reproduce: $(INSTALLED)
	$(BIN)/python examples/reproduce/run.py docs/figures

sanitize: $(INSTALLED)
	bash .ci/sanitize address,undefined
	bash .ci/sanitize thread

bench: $(INSTALLED)
	cmake -S . -B build/bench -G Ninja -DCMAKE_BUILD_TYPE=Release -DDETOUR_BENCHMARKS=ON
	cmake --build build/bench
	if [ -x build/bench/benchmarks/kernels ]; then build/bench/benchmarks/kernels; fi
	$(BIN)/python benchmarks/run.py $(ONLY)

clean:
	rm -rf build site $(VENV)
