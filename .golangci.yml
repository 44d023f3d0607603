version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - noctx
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        product:
          files:
            - "${base-path}/internal/**"
            - "${base-path}/examples/**"
            - "!$test"
            - "!${base-path}/internal/{command,sim,testkit}/**"
          deny:
            - { pkg: fixpoint/internal/command, desc: the commands build on the providers }
            - { pkg: fixpoint/internal/sim, desc: a provider must not depend on a simulator }
            - { pkg: fixpoint/internal/testkit, desc: only tests and tools use the test kit }
        commands:
          files: ["${base-path}/cmd/**", "${base-path}/internal/command/**", "!$test"]
          deny:
            - { pkg: fixpoint/internal/testkit, desc: only tests and tools use the test kit }
        # They share no code with the providers, so that the same mistake cannot hide on both sides.
        simulators:
          files: ["${base-path}/internal/sim/**", "!$test"]
          list-mode: lax
          allow: [fixpoint/internal/sim/]
          deny:
            - { pkg: fixpoint/, desc: a simulator imports no package of ours but another simulator's }
        model:
          files: ["${base-path}/internal/model/**", "!$test"]
          deny:
            - { pkg: fixpoint/, desc: the model imports no package of ours }
            - { pkg: github.com/zclconf/go-cty, desc: the model knows nothing of the CLI's values }
        protocol:
          files: ["$all", "!${base-path}/internal/plugin/**"]
          deny:
            - { pkg: github.com/hashicorp/terraform-plugin-go, desc: only internal/plugin speaks the protocol }
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
run:
  timeout: 10m
