GO ?= go
GOLANGCI_LINT ?= $(firstword $(wildcard .tools/bin/golangci-lint) golangci-lint)
PACKAGES ?= ./...
# The race detector needs a C compiler. The programs themselves never do.
RACE ?= $(shell command -v "$$($(GO) env CC | cut -d' ' -f1)" >/dev/null && echo -race)

# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: build run demo test lint soak bench picture clean

build:
	CGO_ENABLED=0 $(GO) build -ldflags='-s -w' -o bin/ ./cmd/...

# Options go in ARGS, as in: make run ARGS='--interval 5s'
run: build
	exec bin/envd run $(ARGS)

demo: build
	exec bin/envd demo $(ARGS)

# -count=1 because Go's test cache cannot see that the built programs have changed.
test: build
	HOMEOSTAT_TEST_BIN='$(CURDIR)/bin' CGO_ENABLED=$(if $(RACE),1,0) $(GO) test $(RACE) -count=1 $(PACKAGES)

lint:
	@untidy=$$(gofmt -l $$($(GO) list -f '{{.Dir}}' ./...) | sort -u); \
		test -z "$$untidy" || { echo "run gofmt -w on:" $$untidy >&2; exit 1; }
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

# Needs root. See docs/soak.md. One part: make soak ARGS='-run SoakDaemonYear'
soak: build
	HOMEOSTAT_TEST_BIN='$(CURDIR)/bin' CGO_ENABLED=0 $(GO) test -tags soak -count=1 -p 1 -timeout 2h -v -run '^TestSoak' ./envd ./soak $(ARGS)

# Needs root, for namespaces of its own. See docs/benchmarks.md.
bench: build
	CGO_ENABLED=0 $(GO) run ./bench -bin bin $(ARGS)

# The README's picture, from the simulated host.
picture:
	$(GO) run ./docs/images docs/images/week.png

clean:
	rm -rf bin dist
