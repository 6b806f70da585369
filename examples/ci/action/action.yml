# Copy this folder to .github/actions/docket-gate.
name: Docket gate
description: Pass only if signed evidence proves what merging a pull request would make.
inputs:
  keys:
    description: The trusted public keys, as `docket keys public` prints them.
    required: true
  policy:
    description: The path of a gate policy, which is read from the target branch.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        DOCKET_PUBLIC_KEYS: ${{ inputs.keys }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_REPORTS: ${{ runner.temp }}
        TARGET: ${{ github.event.pull_request.base.ref }}
        HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        status=0
        sh "$GITHUB_ACTION_PATH/gate.sh" "$TARGET" "$HEAD" || status=$?
        if [ -f "$GATE_REPORTS/gate.md" ]; then cat "$GATE_REPORTS/gate.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
