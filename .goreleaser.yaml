# `make dist` runs this in snapshot mode, and sets VERSION and TARGETS.
version: 2
project_name: drover

before:
  hooks:
    - sh -c 'mkdir -p bin/completions && for shell in bash zsh fish; do bin/drover completion $shell >bin/completions/drover.$shell; done'

# One build for each target, since only a whole build can be skipped.
builds:
  - &build
    id: linux-amd64
    targets: [linux_amd64]
    skip: '{{ not (contains .Env.TARGETS "linux/amd64") }}'
    main: ./cmd/drover
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ['-s -w -X github.com/drover-project/drover/internal/version.stamped={{ .Env.VERSION }}']
  - {<<: *build, id: linux-arm64, targets: [linux_arm64], skip: '{{ not (contains .Env.TARGETS "linux/arm64") }}'}
  - {<<: *build, id: darwin-amd64, targets: [darwin_amd64], skip: '{{ not (contains .Env.TARGETS "darwin/amd64") }}'}
  - {<<: *build, id: darwin-arm64, targets: [darwin_arm64], skip: '{{ not (contains .Env.TARGETS "darwin/arm64") }}'}

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

archives:
  - name_template: 'drover_{{ .Env.VERSION }}_{{ .Os }}_{{ .Arch }}'
    wrap_in_directory: true
    files:
      - LICENSE
      - ./*.md
      - docs
      - examples
      - deploy
      - {src: bin/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb, rpm]
    file_name_template: 'drover_{{ .Env.VERSION }}_{{ .Os }}_{{ .Arch }}'
    description: Manages groups of cloud machines
    maintainer: The drover project
    license: Apache-2.0
    contents:
      - {src: bin/completions/drover.bash, dst: /usr/share/bash-completion/completions/drover}
      - {src: bin/completions/drover.fish, dst: /usr/share/fish/vendor_completions.d/drover.fish}
      - {src: bin/completions/drover.zsh, dst: /usr/share/zsh/vendor-completions/_drover, packager: deb}
      - {src: bin/completions/drover.zsh, dst: /usr/share/zsh/site-functions/_drover, packager: rpm}
      - {src: LICENSE, dst: /usr/share/doc/drover/copyright}

dockers:
  - image_templates: ['drover:{{ .Version }}']
    build_flag_templates: [--target=release]
    use: buildx

checksum:
  name_template: checksums.txt
