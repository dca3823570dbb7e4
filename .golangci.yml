version: "2"

# test/style checks the layers of imports.
linters:
  default: standard
  enable: [copyloopvar, errorlint, forbidigo, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '_test\.go$|(^|/)test/|(^|/)main\.go$'}
      - {linters: [forbidigo], path: '(^|/)internal/(cli|view)/', text: print or prompt}
      # The helper is a program of its own, which talks on stdin and stdout.
      - {linters: [forbidigo], path: '(^|/)internal/helper/', text: 'os\.(Std(in|out|err)|Exit)'}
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
