# `goreleaser release --snapshot --clean` builds everything into dist/. docs/deploy.md has more.
version: 2
project_name: fsd

builds:
  - main: ./cmd/fsd
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    files: [README*, CHANGELOG*, docs, deploy/fsd.service, deploy/seccomp.json]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The fsd maintainers
    description: Turns PLAN.md into reviewed, tested pull requests
    section: devel
    dependencies: ["git (>= 1:2.39)", bubblewrap, ca-certificates, passwd]
    contents:
      - { src: deploy/fsd.service, dst: /usr/lib/systemd/system/fsd.service }
      - { src: docs, dst: /usr/share/doc/fsd }
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ .Version }}-{{ .ShortCommit }}"
