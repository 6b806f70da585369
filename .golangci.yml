version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nilerr, unconvert, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        pure:
          files:
            - "**/export/*.go"
            - "**/export/gate/*.go"
            - "**/export/report/*.go"
            - "**/engine/*.go"
            - "**/engine/event/*.go"
            - "**/missions/*.go"
            - "**/ledger/chain/*.go"
            - "**/ledger/merkle/*.go"
            - "**/policy/*.go"
            - "**/policy/shell/*.go"
            - "**/policy/redact/*.go"
            - "!$test"
          deny:
            - { pkg: "os$", desc: "a pure package takes an fs.FS" }
            - { pkg: "os/", desc: "a pure package starts no process" }
            - { pkg: "net$", desc: "a pure package opens no socket" }
            - { pkg: "net/http", desc: "a pure package opens no socket" }
            - { pkg: "syscall", desc: "a pure package makes no system call" }
            - { pkg: "database/sql", desc: "a pure package opens no database" }
        spawn:
          files: ["$all", "!$test", "!**/policy/spawn/**", "!**/scripts/**"]
          deny:
            - { pkg: "os/exec", desc: "only policy/spawn starts processes" }
    forbidigo:
      forbid:
        - { pattern: '^time\.(Now|Since|Until|Sleep|After|NewTimer|NewTicker)$', msg: "a pure package reads no clock" }
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: '^(export(/gate|/report)?|engine(/event)?|missions|ledger/(chain|merkle)|policy(/shell|/redact)?)/[^/]+\.go$'
      - linters: [forbidigo]
        path: _test\.go$
formatters:
  enable: [gofmt]
