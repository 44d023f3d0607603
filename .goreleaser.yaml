version: 2
project_name: fixpoint

builds:
  - &program
    id: fixpoint
    main: ./cmd/fixpoint
    binary: fixpoint
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The same commit gives the same bytes, and so the same checksum in lock files.
    flags: [-trimpath]
    mod_timestamp: "{{ .CommitTimestamp }}"
    ldflags: ["-s -w -X fixpoint/internal/release.Version={{ .Version }}"]
  - <<: *program
    id: proxmox
    main: ./cmd/terraform-provider-proxmox
    binary: terraform-provider-proxmox
  - <<: *program
    id: opennebula
    main: ./cmd/terraform-provider-opennebula
    binary: terraform-provider-opennebula
  # A registry wants the version in the program's name.
  - <<: *program
    id: proxmox-package
    main: ./cmd/terraform-provider-proxmox
    binary: terraform-provider-proxmox_v{{ .Version }}
    hooks:
      post: cp terraform-registry-manifest.json dist/terraform-provider-proxmox_{{ .Version }}_manifest.json
  - <<: *program
    id: opennebula-package
    main: ./cmd/terraform-provider-opennebula
    binary: terraform-provider-opennebula_v{{ .Version }}
    hooks:
      post: cp terraform-registry-manifest.json dist/terraform-provider-opennebula_{{ .Version }}_manifest.json

archives:
  - id: fixpoint
    ids: [fixpoint, proxmox, opennebula]
    name_template: fixpoint_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README.md, docs, "examples/**/*.{md,tf,hcl}"]
  # One provider each, named as registries and mirrors expect.
  - &package
    id: proxmox
    ids: [proxmox-package]
    name_template: terraform-provider-proxmox_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    formats: [zip]
    files: [README.md]
  - <<: *package
    id: opennebula
    ids: [opennebula-package]
    name_template: terraform-provider-opennebula_{{ .Version }}_{{ .Os }}_{{ .Arch }}

checksum:
  name_template: fixpoint_{{ .Version }}_SHA256SUMS
  extra_files:
    - glob: dist/*_manifest.json

# The files stay in dist, to be published anywhere.
release:
  disable: true

# Not a prerelease, which init takes only where a configuration names its exact version.
snapshot:
  version_template: "0.0.{{ .CommitTimestamp }}"
