version: "2"

run:
  build-tags: [mpi]
  tests: true
  timeout: 10m

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - lll
    - makezero
    - nilerr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
    gocritic:
      # These two fire on the code that cgo generates.
      disabled-checks: [dupSubExpr, underef]
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only the public API must document every exported name.
      - path: ^(internal|cmd|examples)/
        linters: [revive]
        text: "^exported: exported"

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
