version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, modernize, nolintlint, unconvert, usestdlibvars, usetesting]
  settings:
    depguard:
      rules:
        size:
          files: ["!$test"]
          deny:
            - {pkg: text/template, desc: &why "it makes the linker keep every exported method, which costs 10 MB: use the copy in go.mod that calls none"}
            - {pkg: html/template, desc: *why}
  exclusions:
    generated: lax
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
