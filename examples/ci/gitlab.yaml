# Every merge request is validated and tested. Only one from this project gets a plan, because that
# needs credentials. Set these CI/CD variables:
#   METADRIFT_ARCHIVE  the URL of the linux_amd64 archive from `make dist`, of the version that your clusters run
#   KUBECONFIG_PROD    of type File, for each cluster: a kubeconfig for the account that `metadrift manifests --read-only` prints
#   GITLAB_TOKEN       a project access token with the api scope, since a job's own token cannot comment
# Do not mark them as protected: a merge request from a branch that is not protected does not get such variables.
# So whoever may push a branch can read them, which is why the account is read-only.
default:
  image: buildpack-deps:trixie-scm
  before_script:
    - curl --fail --silent --show-error --location --output /tmp/metadrift.tar.gz "${METADRIFT_ARCHIVE:?set this variable}"
    - tar -xzf /tmp/metadrift.tar.gz --strip-components 1 -C /usr/local/bin --wildcards '*/metadrift'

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
      - {CLUSTER: prod, KUBECONFIG_VARIABLE: KUBECONFIG_PROD}
  variables:
    GIT_DEPTH: "0"
  script:
    # A merged-results pipeline runs on a merge with the target branch, and only it has the first variable.
    # Any other runs on the head, whose base is where it left that branch.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - kubeconfig=$(printenv "$KUBECONFIG_VARIABLE")
    - metadrift plan "clusters/$CLUSTER" --base "$base" --kubeconfig "$kubeconfig" --comment --cluster-name "$CLUSTER"
