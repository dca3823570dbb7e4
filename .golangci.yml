version: "2"

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-strings
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
    # Imports run one way: cli > batch > fleet > compose, gpuprobe > docker, bare, slurm > job > remote > keys.
    # Each rule keeps one layer from all those below it.
    depguard:
      rules:
        lab:
          files: ["$all", "!$test", "!**/internal/lab/**"]
          deny:
            - {pkg: github.com/fleet/fleet/internal/lab, desc: the lab is for tests}
        cli:
          files:
            - ${config-path}/internal/batch/**
            - ${config-path}/fleet/**
            - ${config-path}/compose/**
            - ${config-path}/gpuprobe/**
            - ${config-path}/internal/docker/**
            - ${config-path}/internal/bare/**
            - ${config-path}/internal/slurm/**
            - ${config-path}/internal/job/**
            - ${config-path}/remote/**
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/internal/cli, desc: it is a higher layer}
            - {pkg: github.com/fleet/fleet/internal/view, desc: it is a higher layer}
        batch:
          files:
            - ${config-path}/fleet/**
            - ${config-path}/compose/**
            - ${config-path}/gpuprobe/**
            - ${config-path}/internal/docker/**
            - ${config-path}/internal/bare/**
            - ${config-path}/internal/slurm/**
            - ${config-path}/internal/job/**
            - ${config-path}/remote/**
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/internal/batch, desc: it is a higher layer}
        fleet:
          files:
            - ${config-path}/compose/**
            - ${config-path}/gpuprobe/**
            - ${config-path}/internal/docker/**
            - ${config-path}/internal/bare/**
            - ${config-path}/internal/slurm/**
            - ${config-path}/internal/job/**
            - ${config-path}/remote/**
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/fleet, desc: it is a higher layer}
        compose:
          files:
            - ${config-path}/internal/docker/**
            - ${config-path}/internal/bare/**
            - ${config-path}/internal/slurm/**
            - ${config-path}/internal/job/**
            - ${config-path}/remote/**
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/compose, desc: it is a higher layer}
            - {pkg: github.com/fleet/fleet/gpuprobe, desc: it is a higher layer}
        docker:
          files:
            - ${config-path}/internal/job/**
            - ${config-path}/remote/**
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/internal/docker, desc: it is a higher layer}
            - {pkg: github.com/fleet/fleet/internal/bare, desc: it is a higher layer}
            - {pkg: github.com/fleet/fleet/internal/slurm, desc: it is a higher layer}
        job:
          files:
            - ${config-path}/remote/**
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/internal/job, desc: it is a higher layer}
        remote:
          files:
            - ${config-path}/keys/**
            - "!$test"
          deny:
            - {pkg: github.com/fleet/fleet/remote, desc: it is a higher layer}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
