version: "2"
run:
  build-tags: [e2e, browser]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        program:
          files: ["!$test"]
          deny:
            - {pkg: text/template, desc: &templates "it calls methods by name, so the linker keeps all of them (16 MB); use github.com/DataDog/datadog-agent/pkg/template"}
            - {pkg: html/template, desc: *templates}
    errcheck:
      exclude-functions:
        # Closing a connection or what was only read, and printing to a terminal or a buffer.
        - (io.Closer).Close
        - (*os.File).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (golang.org/x/crypto/ssh.Channel).Close
        - (*github.com/go-git/go-git/v5/plumbing/protocol/packp.UploadPackResponse).Close
        - os.Remove
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/metadrift/metadrift]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
