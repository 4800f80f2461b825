# Each target installs the Debian or Ubuntu packages it needs, with sudo unless run as root.
INSTALL := scripts/install-packages
VENV := target/venv

# With ARCH=amd64 or ARCH=arm64, `build`, `install` and the packages are for that processor and any glibc from 2.27.
ARCH :=
BUILT := target/$(or $(ARCH),release)
HOST_ARCH := $(subst x86_64,amd64,$(subst aarch64,arm64,$(shell uname -m)))

BUILD_PACKAGES := gcc libc6-dev libopenblas0
# The tests expect OpenBLAS's build with its own threads, which libopenblas0 does not bring beside another build.
TEST_PACKAGES := libopenblas0-pthread libopenblas0-openmp libopenblas64-0 libblas3 liblapack3 libblis4-serial \
  binutils g++ gfortran musl-tools systemd libblas-dev liblapacke-dev libarmadillo-dev libblas-test liblapack-test \
  openmpi-bin scalapack-mpi-test octave python3-numpy python3-scipy \
  r-base-core r-cran-mass r-cran-nlme r-cran-future r-cran-knitr devscripts
SLOW_TEST_PACKAGES := bubblewrap buildah debootstrap fakeroot git golang-github-docker-docker-dev jq libopenblas-dev lintian lmod \
  mmdebstrap pkg-config qemu-user qemu-user-static r-cran-remotes
ARM64_PACKAGES := binutils qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
LINT_PACKAGES := shellcheck

FOR_TESTS := --locked --config tests/cargo-profiles.toml
EMULATED := $(FOR_TESTS) --features offblas-core/emulated
PYTEST := $(VENV)/bin/python -m pytest
# Hundreds of short processes would each spend more time in page faults, and in OpenBLAS's idle spinning, than in their test.
SHORT_PROCESSES := GLIBC_TUNABLES=glibc.malloc.hugetlb=1 OPENBLAS_THREAD_TIMEOUT=4
ON_ALL_CORES := --numprocesses auto --maxprocesses 8 --dist worksteal
# Where `gate` writes its result, and the folder of an older build to compare with.
RESULT := target/gate.json
BASELINE :=
# Which of bench/workloads `programs` runs, by default the whole suite, and the file that it writes or continues.
PROGRAMS :=
PROGRAMS_RESULT :=
# Which releases of the clients `test-outside` runs. Which tests it and `test-packages` run, as an expression for pytest's -k.
RELEASES := oldest newest
SUITES :=
# Which tests `test-arm64` runs, and what `test-rust` passes to cargo.
ARM64_MARKS := arm64
CARGO_TEST_FLAGS :=
# How long `fuzz` runs each of its targets.
FUZZ_SECONDS := 600

.PHONY: build build-emulated build-quick demo tools fuzz lint lint-workflows docs gate figures bench programs
.PHONY: test test-full test-rust test-arm64 test-outside test-packages

build:
	@$(if $(ARCH),,scripts/check-rust)
	@$(INSTALL) $(BUILD_PACKAGES)
	$(if $(ARCH),scripts/build-portable $(ARCH),cargo build --release --locked)
	$(if $(filter-out $(HOST_ARCH),$(ARCH)),scripts/build-portable $(HOST_ARCH))

include packaging/packages.mk

demo: build
	@$(INSTALL) r-base-core
	OFFBLAS_GPU_START=eager OFFBLAS_TRACE_LOG_ENABLED=1 target/release/offblas run --report -- Rscript examples/demo.R

# The system's packages that the tests and `lint` need. Once they are installed, those targets can run side by side.
tools:
	@$(INSTALL) python3-venv $(BUILD_PACKAGES) $(TEST_PACKAGES) $(ARM64_PACKAGES) $(LINT_PACKAGES)

# Without the exhaustive cases, and with a less optimized build in place of the release build.
test: build-quick build-emulated $(VENV)/ready target/venv-numpy1/ready
	@$(INSTALL) $(TEST_PACKAGES)
	$(SHORT_PROCESSES) $(PYTEST) $(ON_ALL_CORES) --release=target/quick -m 'not (exhaustive or slow or outside or arm64)'
	$(MAKE) test-rust

test-full: build build-emulated test-rust $(VENV)/ready target/venv-numpy1/ready
	@$(INSTALL) $(TEST_PACKAGES)
	$(SHORT_PROCESSES) $(PYTEST) $(ON_ALL_CORES)

test-rust:
	@scripts/check-rust
	@$(INSTALL) $(BUILD_PACKAGES)
	$(SHORT_PROCESSES) cargo test $(EMULATED) $(CARGO_TEST_FLAGS)

build-emulated:
	@scripts/check-rust
	@$(INSTALL) $(BUILD_PACKAGES)
	cargo build $(EMULATED)

build-quick:
	@scripts/check-rust
	@$(INSTALL) $(BUILD_PACKAGES)
	cargo build $(FOR_TESTS) --profile quick

# The aarch64 build under QEMU, with Debian's arm64 packages.
test-arm64: $(VENV)/ready target/arm64-root/ready
	@$(INSTALL) $(ARM64_PACKAGES)
	scripts/build-portable arm64 --quick
	$(PYTEST) $(ON_ALL_CORES) -m '$(ARM64_MARKS)' tests/conformance/test_arm64.py

target/arm64-root/ready:
	scripts/fetch-arm64-root $(@D)
	touch $@

# NumPy's, SciPy's, scikit-learn's and R's own tests, on the emulated device and with the layers' thresholds at zero.
test-outside: $(addprefix test-outside-,$(RELEASES))

test-outside-%: target/clients-%/ready build-emulated
	PATH="$(abspath $(<D))/bin:$$PATH" python -m pytest -s -m outside -k "$(SUITES)" tests/conformance/test_outside.py

# Python and R come from conda-forge, so this needs micromamba.
.PRECIOUS: target/clients-%/ready
target/clients-%/ready: tests/clients/%-conda.txt tests/clients/%-pip.txt
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix "$(abspath $(@D))" --override-channels --channel conda-forge --file $<
	$(@D)/bin/python -m pip install --quiet --only-binary :all: --requirement $(word 2,$^)
	touch $@

# The slow checks of the packages. They download whole systems and NVIDIA's and Intel's wheels, and most need root.
test-packages: build $(VENV)/ready
	@$(INSTALL) $(TEST_PACKAGES) $(SLOW_TEST_PACKAGES)
	$(PYTEST) -m slow -k "$(SUITES)"

fuzz: fuzz-config fuzz-profile fuzz-trace

# The parsers are safe Rust, so they need no sanitizer, and thus no nightly compiler. A failing input is left in fuzz/artifacts/.
fuzz-%:
	@$(INSTALL) g++
	command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz
	mkdir -p target/fuzz/corpus/$*
	cargo fuzz run --sanitizer none --codegen-units 16 --target-dir target/fuzz $* target/fuzz/corpus/$* fuzz/seeds/$* -- \
	  -max_total_time=$(FUZZ_SECONDS) -timeout=10 -print_final_stats=1

lint: $(VENV)/ready
	@$(INSTALL) $(LINT_PACKAGES)
	cargo fmt --all --check
	cargo clippy $(FOR_TESTS) --package offblas-core --lib -- -D warnings
	cargo clippy $(EMULATED) --all-targets -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	shellcheck .ci/run scripts/* tests/run-on-gpu $(addprefix packaging/debian/,offblas-select postinst prerm postrm) \
	  packaging/r/configure r-bindings/configure r-bindings/tools/build-library
	$(if $(shell command -v micromamba),$(MAKE) lint-workflows,@echo "Skipped actionlint, for lack of micromamba")

lint-workflows: target/actionlint/bin/actionlint
	$< .github/workflows/*.yml

target/actionlint/bin/actionlint:
	micromamba create --quiet --yes --prefix "$(abspath target/actionlint)" --override-channels --channel conda-forge actionlint

# Rewrites what is derived: the table in docs/routines.md from the registry, and the R package's versions from Cargo.toml.
docs: build-emulated
	sed -i -e 's/^Version: .*/Version: $(VERSION)/' -e 's/rustc (>= .*)/rustc (>= $(RUST_VERSION))/' r-bindings/DESCRIPTION
	{ echo; target/debug/offblas routines && echo; } >target/routines.md
	sed -i -e '/^<!-- `make docs`/r target/routines.md' -e '/^<!-- `make docs`/,/^<!-- end/{/^<!--/!d}' docs/routines.md

gate: build $(VENV)/ready
	$(VENV)/bin/python bench/gate.py $(BUILT) --output "$(RESULT)" $(if $(BASELINE),--baseline "$(BASELINE)")

# Rewrites the marked tables in docs/benchmarks.md from bench/results/, and the README's chart from those.
figures: $(VENV)/ready
	$(VENV)/bin/pip install --quiet matplotlib
	$(VENV)/bin/python bench/render.py
	$(VENV)/bin/python bench/chart.py

bench: build $(VENV)/ready
	@$(INSTALL) r-base-core
	$(VENV)/bin/python bench/bars.py

programs: build $(VENV)/ready
	@$(INSTALL) r-base-core r-cran-ape r-cran-fields r-cran-matrix r-cran-metafor r-cran-mgcv r-cran-nlme
	$(VENV)/bin/pip install --quiet --only-binary :all: qutip scikit-learn statsmodels
	$(VENV)/bin/python bench/programs.py $(BUILT) $(PROGRAMS) $(if $(PROGRAMS_RESULT),--output "$(PROGRAMS_RESULT)")

$(VENV)/ready: tests/requirements.txt
	@$(INSTALL) python3-venv
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade -r $<
	touch $@

# NumPy 1.26 has no wheel for Python 3.13 or later; its one test then reports a skip.
target/venv-numpy1/ready: | $(VENV)/ready
	python3 -m venv $(@D)
	-$(@D)/bin/pip install --quiet --only-binary :all: 'numpy==1.26.*'
	touch $@
