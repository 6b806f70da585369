# Copy this to .github/workflows/gate.yml, and set the repository variables
# DOCKET_URL, DOCKET_SHA256 and DOCKET_PUBLIC_KEYS.
#
# With pull_request_target, a pull request cannot edit the job that judges it.
# Add no step that checks out or runs the pull request's code.
name: gate
on: pull_request_target
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install Docket
        env:
          DOCKET_URL: ${{ vars.DOCKET_URL }}
          DOCKET_SHA256: ${{ vars.DOCKET_SHA256 }}
        run: |
          curl -fsSL -o "$RUNNER_TEMP/docket" "$DOCKET_URL"
          echo "$DOCKET_SHA256  $RUNNER_TEMP/docket" | sha256sum -c
          sudo install "$RUNNER_TEMP/docket" /usr/local/bin/docket
      - uses: ./.github/actions/docket-gate
        with:
          keys: ${{ vars.DOCKET_PUBLIC_KEYS }}
          policy: ci/gate.toml
