GO ?= go
GOLANGCI_LINT ?= $(firstword $(wildcard .tools/bin/golangci-lint) golangci-lint)
PACKAGES ?= ./...
PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
# nfpm makes the deb and the rpm. It is a tool, so it stays out of go.mod.
NFPM_VERSION = v2.48.0
NFPM ?= .tools/nfpm-$(NFPM_VERSION)/nfpm
# The commit is recorded for --version wherever git can tell it, whatever GOFLAGS says.
BUILD = CGO_ENABLED=0 $(GO) build -ldflags='-s -w' -buildvcs=$(if $(shell git rev-parse HEAD 2>/dev/null),auto,false)
# The race detector needs a C compiler. The programs themselves never do.
RACE ?= $(shell command -v "$$($(GO) env CC | cut -d' ' -f1)" >/dev/null && echo -race)

# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: build install uninstall dist try-packages run demo test lint e2e-fleet drill soak state-folder fuzz bench scores picture clean

build:
	$(BUILD) -o bin/ ./cmd/...

# After make, this needs no Go, which sudo's PATH often lacks. See docs/install.md.
install: bin/envd bin/envagent
	@tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT && packaging/stage bin bin "$$tree" && \
		PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' "$$tree/install"

uninstall:
	@PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' packaging/install --remove

bin/envd bin/envagent: go.mod $(shell find agent cmd datasets envd graph internal learn sensors \
		-name testdata -prune -o -type f ! -name '*_test.go' ! -name '.*' -print)
	$(BUILD) -o bin/ ./cmd/...

# Programs that run on this machine write the manual pages and completions for every architecture.
dist: $(NFPM)
	rm -rf dist
	$(BUILD) -trimpath -o dist/build/native/ ./cmd/...
	set -e; for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -trimpath -o dist/build/$$arch/ ./cmd/...; \
		NFPM='$(abspath $(NFPM))' packaging/pack dist/build/native dist/build/$$arch $$arch dist; \
	done
	rm -r dist/build
	cd dist && sha256sum homeostat* >SHA256SUMS

# Runs packaging/trials in an emulated Debian guest. See docs/install.md. One part: make try-packages PARTS=units
PARTS ?= packets services upgrade packages units
FIRST_RELEASE = 8e9bc89
try-packages: ARCHES = amd64
try-packages: build $(if $(filter packages upgrade,$(PARTS)),dist) $(if $(filter upgrade,$(PARTS)),.tools/first-release)
	CGO_ENABLED=0 $(GO) test -tags stacked -c -o .tools/packets.test ./sensors/internal/packets
	packaging/try '$(PARTS)' bin .tools/packets.test packaging/envd.service packaging/homeostat.sysusers \
		$(if $(filter packages upgrade,$(PARTS)),dist) $(if $(filter upgrade,$(PARTS)),.tools/first-release)

# That release's deb, made by its own Makefile in a clone, since its version comes from git.
.tools/first-release: | $(NFPM)
	set -e; clone=$$(mktemp -d); trap 'rm -rf "$$clone"' EXIT; \
		git clone -q --no-checkout . "$$clone"; git -C "$$clone" checkout -q $(FIRST_RELEASE); \
		$(MAKE) -C "$$clone" dist ARCHES=amd64 NFPM='$(abspath $(NFPM))'; \
		mkdir -p $@; cp "$$clone"/dist/*.deb $@/

.tools/nfpm-$(NFPM_VERSION)/nfpm:
	CGO_ENABLED=0 GOBIN='$(abspath $(@D))' $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# Options go in ARGS, as in: make run ARGS='--interval 5s'
run: build
	exec bin/envd run $(ARGS)

demo: build
	exec bin/envd demo $(ARGS)

# The race detector slows arithmetic tenfold. So the packages that start no goroutine, and the long
# simulations named TestBulk..., run without it. Go's test cache cannot see that the built programs have changed.
SERIAL = homeostat/learn homeostat/datasets% homeostat/graph% homeostat/envd/internal/pipeline homeostat/envd/internal/incident homeostat/sensors/internal/peers
# These start none either: they test plain code, or drive the built agent.
SERIAL += homeostat/agent homeostat/cmd/envagent homeostat/examples $(addprefix homeostat/agent/internal/,action/% analysis/% lang/% \
	engine engine/order engine/lock fleet/board fleet/rollout host/attribute host/proctable host/safefs host/selection rule state/backup)
BULK = $(patsubst ./%/,homeostat/%,$(dir $(shell grep -rl --include='*_test.go' '^func TestBulk' .)))
test: TESTED = $(shell $(GO) list -e $(PACKAGES))
test: build
	@export HOMEOSTAT_TEST_BIN='$(CURDIR)/bin'; failed=; \
		run() { [ -z "$$3" ] || CGO_ENABLED=$$1 $(GO) test -count=1 $$2 $$3 || failed=1; }; \
		run $(if $(RACE),1,0) '$(RACE) -skip ^TestBulk' '$(filter-out $(SERIAL),$(TESTED))'; \
		run 0 '-run ^TestBulk' '$(filter $(BULK),$(TESTED))'; \
		run 0 '' '$(filter $(SERIAL),$(TESTED))'; \
		test -n '$(firstword $(TESTED))' -a -z "$$failed"

lint:
	@untidy=$$(gofmt -l $$($(GO) list -f '{{.Dir}}' ./...) | sort -u); \
		test -z "$$untidy" || { echo "run gofmt -w on:" $$untidy >&2; exit 1; }
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

# A hub and three hosts. Needs root, for namespaces of its own, and git and iproute2.
e2e-fleet: build
	HOMEOSTAT_TEST_BIN='$(CURDIR)/bin' CGO_ENABLED=0 $(GO) test -tags e2e -count=1 -v ./internal/testutil/e2e/fleet

# Needs root and cgroup v1. See docs/drill.md. One scenario, keeping its mails: make drill ONLY=Leak MAILS=/tmp/mails
drill: build
	CGO_ENABLED=0 $(GO) test -tags drill -c -o .tools/drill/drill.test ./drill
	cd drill && HOMEOSTAT_TEST_BIN='$(CURDIR)/bin' ../.tools/drill/drill.test -test.parallel 32 $(if $(ONLY),-test.run '$(ONLY)') $(if $(SKIP),-test.skip '$(SKIP)') $(if $(MAILS),-mails '$(abspath $(MAILS))')

# Needs root. See docs/soak.md. One part: make soak ARGS='-run SoakDaemonYear'
soak: build
	HOMEOSTAT_TEST_BIN='$(CURDIR)/bin' CGO_ENABLED=0 $(GO) test -tags soak -count=1 -p 1 -timeout 2h -v -run '^TestSoak' ./envd ./soak $(ARGS)

# Needs root. Adds a release's state folder for the tests; see docs/formats.md.
state-folder: build
	@test -n '$(RELEASE)' -a ! -e 'internal/oldstate/testdata/$(RELEASE)' || { echo 'give a RELEASE that internal/oldstate/testdata lacks' >&2; exit 1; }
	HOMEOSTAT_NEW_STATE='$(CURDIR)/internal/oldstate/testdata/$(RELEASE)' HOMEOSTAT_TEST_BIN='$(CURDIR)/bin' CGO_ENABLED=0 \
		$(GO) test -tags soak -count=1 -run '^TestWriteState$$' ./envd ./soak

# Fuzzes each target in turn. See docs/soak.md. A shorter look: make fuzz FUZZTIME=30s PACKAGES=./agent/...
FUZZTIME ?= 10m
fuzz:
	@failed=; for dir in $$($(GO) list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(cat "$$dir"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[A-Za-z0-9]*\)(.*/\1/p'); do \
			echo "$$dir: $$target"; \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$dir" $(ARGS) || failed="$$failed $$dir:$$target"; \
		done; \
	done; test -z "$$failed" || { echo "failed:$$failed" >&2; exit 1; }

# Needs root, for namespaces of its own. See docs/benchmarks.md.
bench: build
	CGO_ENABLED=0 $(GO) run ./bench -bin bin $(ARGS)

# The figures of docs/learning.md, from a folder of public data: make scores DATA=dir
scores:
	CGO_ENABLED=0 $(GO) run ./bench/scores -data '$(DATA)' $(ARGS)

# The README's picture, from the simulated host.
picture:
	$(GO) run ./docs/images docs/images/week.png

clean:
	rm -rf bin dist
