# Short names for CMake presets and scripts. Each target first installs what it needs and this
# machine lacks, unless TARSIA_NO_INSTALL is set.
#
#   make            build/tarsia and build/lib/
#   make demo       classify the example images
#   make test       the C and Python tests, and test-aarch64, test-arm32 and test-cortex-m under QEMU
#   make test-options    builds that leave parts out; also part of make test
#   make test-clang, test-sanitize, test-sanitize-threads     the C tests of other presets
#   make fuzz       a short pass of each fuzz target; FUZZ_SECONDS=600 for a long one
#   make coverage   the share of the library's lines that the tests run
#   make bench      compare speed with LiteRT; options go in ARGS
#   make bench-corpus    time every model of the corpus beside LiteRT
#   make bench-onnx      compare speed with ONNX Runtime; options go in ARGS
#   make bench-starts    measure set-up time and peak memory beside LiteRT
#   make bench-memory    measure what fusion saves and costs
#   make bench-executors time the parallel executor beside the linear one
#   make bench-scaling   time loading and compiling 10,000 and 100,000 nodes; options go in ARGS
#   make bench-python    time a call from Python beside the same from C
#   make bench-arm-loops spills and multiplier use in the Arm kernels, by llvm-mca
#   make bench-plans     measure the memory planner; options go in ARGS
#   make bench-accuracy  train, fine-tune and quantise, and check the exports with LiteRT
#   make bench-train     compare training with PyTorch; ARGS="--torch-python FILE"
#   make lint       clang-format, clang-tidy, ESLint, ruff, mypy, and the layers of includes
#   make format     rewrite the sources in the project's format
#   make docs       rewrite the table in docs/operators.md from the descriptors
#   make install    under PREFIX
#   make deb        build/tarsia_VERSION_ARCHITECTURE.deb
#   make clean      remove build/; downloads and generated models stay in .cache/

PREFIX ?= /usr/local
VENV ?= .cache/venv
JOBS ?= $(shell nproc)

PYTHON = $(VENV)/bin/python
SEEDS = build/fuzz-seeds
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
C_FILES = $(shell find bench cli compat examples include plugins python src tests -name '*.[ch]' -o -name '*.cl')
STANDALONE_FLAGS = -std=c11 -D_POSIX_C_SOURCE=200809L -Wall -Wextra -Iinclude

# Each takes a preset's name, and goes a step further than the last.
configure = cmake --preset $(1) $(CMAKE_FLAGS) >/dev/null
build = $(call configure,$(1)) && cmake --build --preset $(1)
check = $(call build,$(1)) && ctest --preset $(1) --parallel $(JOBS)
# Takes a cross preset and its toolchain file. After the C tests it compares with build/tarsia.
cross_check = scripts/install-packages c-test $(1) && scripts/build-cross-cmocka $(1) $(2) && \
    $(call check,$(1)) && \
    $(PYTHON) -m pytest --quiet --numprocesses $(JOBS) -m $(1) tests/python/test_arm_*.py

.PHONY: all demo test test-c test-aarch64 test-arm32 test-python test-clang test-sanitize \
        test-sanitize-threads bench bench-starts bench-corpus bench-memory bench-plans \
        bench-train bench-accuracy bench-executors bench-python lint lint-python lint-page \
        test-cortex-m test-options fuzz coverage \
        bench-arm-loops bench-onnx bench-scaling lint-format lint-layers lint-tidy format docs install deb clean venv \
        test-tools
# Ninja and the test runners use every core, and two of apt or Ninja must not run at once.
.NOTPARALLEL:
.SILENT:

all:
	scripts/install-packages build
	$(call build,release)

demo: all
	examples/demo build/tarsia

test: test-c test-aarch64 test-arm32 test-cortex-m test-options test-python

test-c:
	scripts/install-packages build c-test
	$(call check,test)

# On an Arm machine, test-c has already run these.
test-aarch64: venv all
ifneq ($(shell uname -m),aarch64)
	$(call cross_check,aarch64,cmake/aarch64-linux-gnu.cmake)
endif

test-arm32: venv all
	$(call cross_check,arm32,cmake/arm-linux-gnueabihf.cmake)

# Its tests take turns with one build folder, and print flash and RAM.
test-cortex-m: all venv
	scripts/install-packages cortex-m
	$(call configure,cortex-m) -DTARSIA_MODEL=examples/fashion-mnist/model.tflite
	$(PYTHON) -m pytest --quiet -m cortex_m tests/python/test_cortex_m.py

test-options: all venv
	$(PYTHON) -m pytest --quiet -m options tests/python/test_build_options.py

test-python: all test-tools
	TARSIA_SEEDS=$(CURDIR)/$(SEEDS) $(PYTHON) -m pytest --quiet --numprocesses $(JOBS) $(ARGS)

test-clang test-sanitize test-sanitize-threads: test-%:
	scripts/install-packages build c-test clang
	$(call check,$*)

# Its build also has the strictest form of the test of failing allocations.
fuzz: | $(SEEDS)
	scripts/install-packages build c-test clang
	$(call build,fuzz)
	build/fuzz/tests/c/test_allocation_failures
	printf '%s\n' $(FUZZ_TARGETS) | xargs -P $(JOBS) -I {} scripts/fuzz {} $(FUZZ_SECONDS)

$(SEEDS):
	$(MAKE) test-python

coverage: test-tools
	scripts/install-packages build c-test clang coverage
	$(call build,coverage)
	scripts/coverage $(PYTHON) $(ARGS)

bench: venv all
	$(PYTHON) -m bench $(ARGS)

bench-corpus: venv all
	$(PYTHON) -m bench.corpus $(ARGS)

bench-onnx: venv all
	$(PYTHON) -m bench.onnx_speed $(ARGS)

bench-starts: venv all
	$(PYTHON) -m bench.starts $(ARGS)

bench-memory: venv all
	$(PYTHON) -m bench.memory $(ARGS)

bench-executors: venv all
	$(PYTHON) -m bench.executors $(ARGS)

bench-scaling: venv all
	$(PYTHON) -m bench.scaling $(ARGS)

bench-python: all venv
	PYTHONPATH=build/python $(PYTHON) -m bench.python_calls $(ARGS)

bench-arm-loops: venv
	scripts/install-packages build c-test aarch64 mca
	scripts/build-cross-cmocka aarch64 cmake/aarch64-linux-gnu.cmake
	$(call build,aarch64) --target tarsia_neon tarsia_dotprod tarsia_i8mm
	$(PYTHON) -m bench.arm_loops $(ARGS)

bench-plans: venv all
	$(PYTHON) -m bench.plans $(ARGS)

bench-accuracy: venv all
	scripts/install-packages dataset
	$(PYTHON) -m bench.accuracy $(ARGS)

bench-train: venv all
	$(PYTHON) -m bench.train $(ARGS)

lint: lint-layers lint-python lint-page lint-format lint-tidy

# A Node.js from outside Debian does not look for Debian's modules unless told.
lint-page:
	scripts/install-packages eslint
	NODE_PATH=/usr/share/nodejs eslint --format unix cli/commands/plan/page

lint-layers: venv
	$(PYTHON) scripts/check_layers.py

lint-python: venv
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

lint-format:
	scripts/install-packages format
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy:
	scripts/install-packages python build c-test clang tidy
	$(call configure,clang)
	run-clang-tidy -quiet -j $(JOBS) -p build/clang >build/clang/tidy.log 2>&1 || \
	    { grep -v -e 'clang-tidy.* -quiet ' -e ' generated.$$' build/clang/tidy.log; exit 1; }
	clang-tidy --quiet examples/*.c examples/plugin/*.c -- $(STANDALONE_FLAGS)

format: venv
	scripts/install-packages format
	clang-format -i $(C_FILES)
	$(PYTHON) -m ruff check --select I --fix
	$(PYTHON) -m ruff format

docs: all
	build/tarsia operators >build/operators.table
	sed -e '/^<!-- begin /r build/operators.table' -e '/^<!-- begin /,/^<!-- end /{/^<!--/!d;}' \
	    docs/operators.md >build/operators.md
	cp build/operators.md docs/operators.md

install: all
	cmake --install build --prefix "$(PREFIX)"

deb: all
	scripts/install-packages deb
	cd build && cpack

clean:
	rm -rf build

venv:
	scripts/install-packages python
	scripts/make-venv $(VENV) requirements/test.txt

test-tools: venv
	scripts/install-packages pytest deb dataset opencl
	scripts/install-packages browser || echo "The tests of the HTML page need Chromium."
	scripts/make-venv .cache/tensorflow requirements/tensorflow.txt
	scripts/make-venv .cache/flower requirements/flower.txt
