version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, modernize, nolintlint, unconvert, usestdlibvars, usetesting]
  exclusions:
    generated: lax
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
