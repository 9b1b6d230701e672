version: "2"

run:
  tests: true
  build-tags: [drill, e2e, soak, stacked]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [homeostat]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [misspell]} # Tests misspell on purpose.
  settings:
    gocognit:
      min-complexity: 25
    misspell:
      ignore-rules: [monitord]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Each top-level folder may import its own packages and what its rule lists; cmd/ may import anything.
      rules:
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**"]
          allow: [homeostat/internal/]
          deny:
            - {pkg: homeostat/, desc: internal imports no other part of the project}
        sensors:
          list-mode: lax
          files: ["${base-path}/sensors/**"]
          allow: [homeostat/sensors, homeostat/internal/]
          deny:
            - {pkg: homeostat/, desc: sensors imports only internal}
        learn:
          list-mode: lax
          files: ["${base-path}/learn/**", "!$test"]
          allow: [homeostat/learn]
          deny:
            - {pkg: homeostat/, desc: learn imports only gonum}
            - {pkg: github.com/, desc: learn imports only gonum}
            - {pkg: golang.org/, desc: learn imports only gonum}
            - {pkg: os, desc: learn does no I/O}
            - {pkg: net, desc: learn does no I/O}
            - {pkg: log, desc: learn does no I/O}
            - {pkg: syscall, desc: learn does no I/O}
            - {pkg: math/rand, desc: learn uses no randomness}
            - {pkg: crypto/rand, desc: learn uses no randomness}
        learn-tests:
          list-mode: lax
          files: ["${base-path}/learn/*_test.go", "${base-path}/learn/**/*_test.go"]
          allow: [homeostat/learn, homeostat/datasets, homeostat/internal/testutil/testenv]
          deny:
            - {pkg: homeostat/, desc: learn's tests import only datasets and testenv}
        envd:
          list-mode: lax
          files: ["${base-path}/envd/**"]
          deny:
            - {pkg: homeostat/agent, desc: envd and the agent meet only through files}
        graph:
          list-mode: lax
          files: ["${base-path}/graph/**"]
          allow: [homeostat/graph, homeostat/learn, homeostat/internal/testutil/testenv]
          deny:
            - {pkg: homeostat/, desc: graph imports only learn}
        datasets:
          list-mode: lax
          files: ["${base-path}/datasets/**"]
          allow: [homeostat/datasets, homeostat/learn, homeostat/internal/text/plaintext, homeostat/internal/series, homeostat/internal/testutil/testenv]
          deny:
            - {pkg: homeostat/, desc: "datasets imports only learn, and plaintext and series so that files are decoded and names matched one way"}
        agent:
          list-mode: lax
          files: ["${base-path}/agent/**", "${base-path}/cmd/envagent/**"]
          allow: [homeostat/agent, homeostat/internal/]
          deny:
            - {pkg: homeostat/, desc: the agent imports only internal}
            - {pkg: github.com/prometheus/prometheus, desc: the agent does not link the store}
            - {pkg: gonum.org/v1/plot, desc: the agent does not link the plotter}
        actions:
          list-mode: lax
          files: ["${base-path}/agent/internal/action/**", "!$test"]
          deny:
            - {pkg: homeostat/agent/internal/apply, desc: an action only plans}
            - {pkg: homeostat/internal/state/atomicfile, desc: an action only plans}
            - {pkg: os/exec, desc: an action only plans}
        agent-layers:
          list-mode: lax
          files: ["${base-path}/agent/internal/action/**", "${base-path}/agent/internal/host/**", "${base-path}/agent/internal/lang/parse/**", "!$test"]
          deny:
            - {pkg: homeostat/agent/internal/engine, desc: the engine calls these}
            - {pkg: homeostat/agent/internal/sections, desc: the table imports the actions; the parser is given it}
        product:
          list-mode: lax
          files: ["!$test", "!${base-path}/internal/testutil/testenv/**"]
          deny:
            - {pkg: homeostat/internal/testutil/testenv, desc: only tests import it}
            - {pkg: github.com/stretchr/testify, desc: only tests import it}
            - {pkg: pgregory.net/rapid, desc: only tests import it}
