version: "2"
run:
  build-tags: [bench]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions:
        # Printing to a terminal or to a buffered writer, whose Flush reports the error.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # Deferred, on files that were only read.
        - (*os.File).Close
        - (*go.etcd.io/bbolt.DB).Close
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/trailcount/trailcount]
