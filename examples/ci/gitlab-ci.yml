# Copy action/gate.sh to ci/gate.sh, and set the CI/CD variables DOCKET_URL,
# DOCKET_SHA256 and DOCKET_PUBLIC_KEYS.
#
# A merge request can edit its own .gitlab-ci.yml. Keep this job in another
# project, and name that file as this project's CI/CD configuration file.
gate:
  image: alpine:3
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    GATE_POLICY: ci/gate.toml
  before_script:
    - apk add --no-cache curl git
    - curl -fsSL -o /usr/local/bin/docket "$DOCKET_URL"
    - echo "$DOCKET_SHA256  /usr/local/bin/docket" | sha256sum -c
    - chmod +x /usr/local/bin/docket
  script:
    # The script, like the policy, comes from the target branch.
    - git fetch --quiet origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - git cat-file blob FETCH_HEAD:ci/gate.sh >/tmp/gate.sh
    - rm -f gate.md gate.xml
    - sh /tmp/gate.sh "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" "$CI_COMMIT_SHA"
  artifacts:
    when: always
    paths: [gate.md]
    reports:
      junit: gate.xml
