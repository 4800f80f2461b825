# The Makefile's targets that install offblas and make its packages.
VERSION := $(shell scripts/version)
RUST_VERSION := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
DIST := dist
PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)
ZSH_COMPLETIONS := share/zsh/site-functions
# A command that runs on this machine, to print the man page and the completions.
HOST_COMMAND = $(if $(ARCH),target/$(HOST_ARCH),$(BUILT))/offblas
TARBALL = offblas-$(VERSION)-linux-$(firstword $(shell scripts/describe-elf "$(BUILT)/offblas"))
# The files of a release are gathered here, so that DIST never gets a part of one.
GATHERED := target/dist

.PHONY: install uninstall dist deb rpm tarball wheel r-package r-source

# Installing builds only if nothing is built, since root seldom has cargo on its PATH.
# A user who installs into a prefix of their own may have no sudo.
$(BUILT)/offblas:
	WITHOUT_SUDO=1 $(MAKE) build

install: $(BUILT)/offblas
	install -D -m 755 -t "$(ROOT)/bin" "$(BUILT)/offblas"
	install -D -m 644 -t "$(ROOT)/lib/offblas" "$(BUILT)/liboffblas.so" "$(BUILT)/liboffblas_system.so"
	ln -sf liboffblas_system.so "$(ROOT)/lib/offblas/libblas.so.3"
	ln -sf liboffblas_system.so "$(ROOT)/lib/offblas/liblapack.so.3"
	install -D -m 644 -t "$(ROOT)/include" ffi/include/offblas.h
	install -D -m 644 -t "$(ROOT)/share/doc/offblas" README.md CHANGELOG.md LICENSE-* $(wildcard $(BUILT)/NOTICES)
	install -D -m 644 -t "$(ROOT)/share/doc/offblas/docs" docs/*.*
	install -D -m 644 -t "$(ROOT)/share/doc/offblas/docs/guides" docs/guides/*
	install -D -m 644 -t "$(ROOT)/share/offblas" packaging/offblas.def
	install -D -m 644 packaging/offblas.lua "$(ROOT)/share/offblas/modulefiles/offblas/$(VERSION).lua"
	$(call install-manual,man,share/man/man1/offblas.1)
	$(call install-manual,bash,share/bash-completion/completions/offblas)
	$(call install-manual,zsh,$(ZSH_COMPLETIONS)/_offblas)
	$(call install-manual,fish,share/fish/vendor_completions.d/offblas.fish)

install-manual = install -D -m 644 /dev/null "$(ROOT)/$2" && "$(HOST_COMMAND)" manual $1 >"$(ROOT)/$2"

uninstall:
	rm -rf "$(ROOT)/lib/offblas" "$(ROOT)/share/offblas" "$(ROOT)/share/doc/offblas"
	rm -f "$(ROOT)/bin/offblas" "$(ROOT)/include/offblas.h" "$(ROOT)/share/man/man1/offblas.1" \
	  "$(ROOT)/share/bash-completion/completions/offblas" "$(ROOT)/$(ZSH_COMPLETIONS)/_offblas" \
	  "$(ROOT)/share/fish/vendor_completions.d/offblas.fish"

dist: target/venv-auditwheel/ready
	@$(INSTALL) r-base-core
	rm -rf $(GATHERED)
	$(MAKE) deb rpm tarball wheel ARCH=amd64 DIST=$(GATHERED)
	$(MAKE) deb rpm tarball wheel ARCH=arm64 DIST=$(GATHERED)
	scripts/build-r-package $(GATHERED) target/amd64 target/arm64
	cp packaging/offblas.def $(GATHERED)/
	PATH="$(abspath $(<D))/bin:$$PATH" scripts/audit-wheels $(GATHERED)/*.whl
	cd $(GATHERED) && sha256sum offblas* >SHA256SUMS
	install -D -m 644 -t "$(DIST)" $(GATHERED)/*

deb: build
	rm -rf target/deb
	$(MAKE) install DESTDIR=target/deb PREFIX=/usr ZSH_COMPLETIONS=share/zsh/vendor-completions
	scripts/build-deb target/deb "$(DIST)"

rpm: build
	@$(INSTALL) rpm
	rm -rf target/rpm
	$(MAKE) install DESTDIR=target/rpm PREFIX=/usr
	scripts/build-rpm target/rpm "$(DIST)"

tarball: build
	rm -rf target/tarball
	$(MAKE) install DESTDIR=target/tarball PREFIX=/$(TARBALL)
	mkdir -p "$(DIST)"
	tar -czf "$(DIST)/$(TARBALL).tar.gz" --owner=0 --group=0 --mode=go=rX -C target/tarball $(TARBALL)

wheel: build target/venv-pip/ready
	WHEEL_BINARIES="$(BUILT)" target/venv-pip/bin/pip wheel --quiet --no-deps --wheel-dir "$(DIST)" .

r-package: build
	@$(INSTALL) r-base-core
	scripts/build-r-package "$(DIST)" "$(BUILT)"

# It has the same name as the compiled package, so it gets a folder of its own.
r-source:
	@scripts/check-rust
	@$(INSTALL) r-base-core xz-utils
	scripts/build-r-package "$(DIST)/source"

target/venv-pip/ready:
	@$(INSTALL) python3-venv
	python3 -m venv $(@D)
	touch $@

target/venv-auditwheel/ready:
	@$(INSTALL) python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet auditwheel
	touch $@
