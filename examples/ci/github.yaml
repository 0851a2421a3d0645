# Every pull request is validated and tested. Only one from this repository gets a plan, because that
# needs a credential. Set these in the repository's settings:
#   METADRIFT_ARCHIVE  a variable: the URL of the linux_amd64 archive from `make dist`, of the version that your clusters run
#   KUBECONFIG_PROD    a secret for each cluster: a kubeconfig for the account that `metadrift manifests --read-only` prints
name: metadrift
on: pull_request
permissions:
  contents: read
env:
  ARCHIVE: ${{ vars.METADRIFT_ARCHIVE }}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Install
        run: |
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/metadrift.tar.gz" "${ARCHIVE:?set the variable METADRIFT_ARCHIVE}"
          mkdir "$RUNNER_TEMP/bin" && tar -xzf "$RUNNER_TEMP/metadrift.tar.gz" --strip-components 1 -C "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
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
      fail-fast: false
      matrix:
        include:
          - {cluster: prod, kubeconfig: KUBECONFIG_PROD}
    concurrency:
      group: metadrift-${{ github.ref }}-${{ matrix.cluster }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 2, persist-credentials: false}
      - name: Install
        run: |
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/metadrift.tar.gz" "${ARCHIVE:?set the variable METADRIFT_ARCHIVE}"
          mkdir "$RUNNER_TEMP/bin" && tar -xzf "$RUNNER_TEMP/metadrift.tar.gz" --strip-components 1 -C "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      # The checkout is a merge commit. Its first parent is the base, even if the branch has moved on since.
      - name: Plan
        env:
          CLUSTER: ${{ matrix.cluster }}
          GITHUB_TOKEN: ${{ github.token }}
          READ_ONLY: ${{ secrets[matrix.kubeconfig] }}
        run: |
          printenv READ_ONLY > "$RUNNER_TEMP/kubeconfig"
          metadrift plan "clusters/$CLUSTER" --base 'HEAD^1' --kubeconfig "$RUNNER_TEMP/kubeconfig" --comment --cluster-name "$CLUSTER"
