version: "2"

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, forbidigo, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '_test\.go$|(^|/)test/lab/|^(\.\./.*/)?main\.go$'}
      - {linters: [forbidigo], path: '(^|/)internal/(cli|view)/', text: print or prompt}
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
    # Imports run one way. Each rule is a layer, from the top: it names its packages, and leaves out the files of
    # the layers above, which alone may import them. A package that no rule names is a leaf, and may import no layer.
    depguard:
      rules:
        lab:
          files: ["$all", "!$test", "!${config-path}/test/lab/**"]
          deny:
            - {pkg: github.com/fleet/fleet/test/lab, desc: the lab is for tests}
        cli:
          files:
            - $all
            - "!$test"
            - "!${config-path}/main.go"
            - "!${config-path}/internal/cli/manpage/**"
          deny:
            - {pkg: github.com/fleet/fleet/internal/cli, desc: only higher layers may import it}
        view:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli}/**"
          deny:
            - {pkg: github.com/fleet/fleet/internal/view, desc: only higher layers may import it}
        batch:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view}/**"
          deny:
            - {pkg: github.com/fleet/fleet/internal/batch, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/starter, desc: only higher layers may import it}
        fleet:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter}/**"
          deny:
            - {pkg: github.com/fleet/fleet/fleet, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/dpdispatcher, desc: only higher layers may import it}
        compose:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter,dpdispatcher}/**"
            - "!${config-path}/fleet/**"
          deny:
            - {pkg: github.com/fleet/fleet/compose, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/gpuprobe, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/ship, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/spool, desc: only higher layers may import it}
        slurm:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter,dpdispatcher,ship,spool}/**"
            - "!${config-path}/{fleet,compose,gpuprobe}/**"
          deny:
            - {pkg: github.com/fleet/fleet/internal/slurm, desc: only higher layers may import it}
        docker:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter,dpdispatcher,ship,spool,slurm}/**"
            - "!${config-path}/{fleet,compose,gpuprobe}/**"
          deny:
            - {pkg: github.com/fleet/fleet/internal/docker, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/bare, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/workspace, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/disk, desc: only higher layers may import it}
        job:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter,dpdispatcher,ship,spool,slurm,docker,bare,workspace,disk}/**"
            - "!${config-path}/{fleet,compose,gpuprobe}/**"
          deny:
            - {pkg: github.com/fleet/fleet/internal/job, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/tree, desc: only higher layers may import it}
            - {pkg: github.com/fleet/fleet/internal/shellglob, desc: only higher layers may import it}
        remote:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter,dpdispatcher,ship,spool,slurm,docker,bare,workspace,disk,job,tree,shellglob}/**"
            - "!${config-path}/{fleet,compose,gpuprobe}/**"
          deny:
            - {pkg: github.com/fleet/fleet/remote, desc: only higher layers may import it}
        keys:
          files:
            - $all
            - "!$test"
            - "!${config-path}/internal/{lab,cli,view,batch,starter,dpdispatcher,ship,spool,slurm,docker,bare,workspace,disk,job,tree,shellglob}/**"
            - "!${config-path}/{fleet,compose,gpuprobe,remote}/**"
          deny:
            - {pkg: github.com/fleet/fleet/keys, desc: only higher layers may import it}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.Std(in|out|err)|log\..*|slog\..*)$
          msg: only cli and view print or prompt
        - pattern: ^os\.Exit$
          msg: return an error; only main exits

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
