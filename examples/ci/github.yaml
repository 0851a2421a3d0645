# Every pull request is validated and tested. Only one from this repository gets a
# plan, because that needs a credential: the secret KUBECONFIG_READ_ONLY, a
# kubeconfig for the account that `metadrift manifests --read-only` prints.
name: metadrift
on: pull_request
permissions:
  contents: read
env:
  # Pin this to the version that your clusters run.
  PACKAGE: github.com/metadrift/metadrift/cmd/metadrift@latest
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - run: go install "$PACKAGE"
      - run: for cluster in clusters/*/; do metadrift validate "$cluster" -o github; done
      - run: metadrift test
  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    needs: check
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    strategy:
      matrix:
        cluster: [prod]
    concurrency:
      group: metadrift-${{ github.ref }}-${{ matrix.cluster }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - run: go install "$PACKAGE"
      - env:
          CLUSTER: ${{ matrix.cluster }}
          GITHUB_TOKEN: ${{ github.token }}
          READ_ONLY: ${{ secrets.KUBECONFIG_READ_ONLY }}
        run: |
          printenv READ_ONLY > "$RUNNER_TEMP/kubeconfig"
          metadrift plan "clusters/$CLUSTER" --base "origin/$GITHUB_BASE_REF" --kubeconfig "$RUNNER_TEMP/kubeconfig" \
            --comment --cluster-name "$CLUSTER"
