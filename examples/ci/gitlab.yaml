# Every merge request is validated and tested. Only one from this project gets a
# plan, which needs two variables: KUBECONFIG, of type File, for the account that
# `metadrift manifests --read-only` prints; and GITLAB_TOKEN, a project access
# token with the api scope, since a job's own token cannot comment.
default:
  image: golang:1.26
  before_script:
    # Pin this to the version that your clusters run.
    - go install github.com/metadrift/metadrift/cmd/metadrift@latest

check:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - for cluster in clusters/*/; do metadrift validate "$cluster"; done
    - metadrift test

plan:
  needs: [check]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  parallel:
    matrix:
      - CLUSTER: [prod]
  variables:
    GIT_DEPTH: "0"
  script:
    - metadrift plan "clusters/$CLUSTER" --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --comment --cluster-name "$CLUSTER"
