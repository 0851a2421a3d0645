VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X main.release=$(VERSION)
# The race detector needs a C compiler on Linux.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

ACTIONLINT ?= $(shell command -v actionlint)
PROMTOOL ?= $(shell command -v promtool)
FUZZTIME ?= 1m
OPERATIONS ?= 200000
SEED ?= 1
VERSIONS ?= 1.30.3 1.37.2
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: help build install install-plugin docs test test-versions soak lint fuzz bench bench-source e2e test-browser dist demo sandbox assets

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/metadrift
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/metadrift ./cmd/metadrift

install: ## Install metadrift into GOBIN
	CGO_ENABLED=0 go install -ldflags '$(LDFLAGS)' ./cmd/metadrift

install-plugin: install ## Also link it as a kubectl plugin, with completion
	cd "$(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)" && ln -sf metadrift kubectl-metadrift && ln -sf metadrift kubectl_complete-metadrift

docs: assets ## Generate docs/commands from the program
	go test ./cmd/metadrift -run TestTheCommandPagesAreCurrent -update

# Go's test cache does not know which server a result came from, hence -count.
test: assets ## Run every test, against a real kube-apiserver
	@$(if $(RACE),,echo 'No C compiler was found, so the tests run without the race detector.')
	go test $(RACE) -count 1 -timeout 30m -parallel 4 ./...

test-versions: ## Run every test on the oldest and the newest Kubernetes that we support, or on VERSIONS (needs micromamba)
	set -e; for version in $(VERSIONS); do \
	  assets=$$(CGO_ENABLED=0 go run ./internal/dev/sandbox/cmd assets $$version); KUBEBUILDER_ASSETS=$$assets $(MAKE) test; \
	done

soak: assets ## Run the daemon's property test for OPERATIONS operations, from SEED
	go test -count 1 -timeout 0 -v -run TestTheDaemonKeepsItsPromises ./cmd/metadrift -soak.operations $(OPERATIONS) -soak.seed $(SEED)

lint: ## Run go vet, golangci-lint, and promtool and actionlint if they are installed
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	$(if $(PROMTOOL),$(PROMTOOL) check rules examples/monitoring/alerts.yaml,@echo 'promtool was not found, so the alert rules were not checked.')
	$(if $(ACTIONLINT),$(ACTIONLINT) examples/ci/github.yaml examples/ci/gitea.yaml,@echo 'actionlint was not found, so the workflow was not checked.')

fuzz: ## Fuzz the loader, kustomize, the pack reader, schedules and the YAML of dumps, each for FUZZTIME
	go test ./policies -run '^$$' -fuzz FuzzLoad -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./source -run '^$$' -fuzz FuzzOverlay -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/gitrepo -run '^$$' -fuzz FuzzPack -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/schedule -run '^$$' -fuzz FuzzSchedule -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/yamljson -run '^$$' -fuzz FuzzConvert -fuzztime $(FUZZTIME) -fuzzminimizetime 2s

e2e: assets ## Run the pull-request loop, commit statuses and the push hook on a real Gitea, from PATH or conda-forge
	go test -tags e2e -count 1 -v -run Gitea ./cmd/metadrift

test-browser: assets ## Test the page in a real Chromium, from PATH; SCREENSHOTS=FOLDER saves a picture of each view
	go test -tags browser -count 1 -run InABrowser ./cmd/metadrift -screenshots '$(abspath $(SCREENSHOTS))'

bench: build ## Measure against the API server's limit, kubectl and Flux (Linux; an hour or more)
	@CGO_ENABLED=0 go build -o bin/bench ./internal/dev/bench
	@bin/bench $(BENCHFLAGS)

bench-source: ## Measure loading many policies, and a large repository
	go test ./source -run '^$$' -bench . -benchtime 3x

dist: ## Build static archives and their checksums into dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
	  os=$${platform%/*}; arch=$${platform#*/}; name=metadrift_$(VERSION)_$${os}_$$arch; mkdir -p dist/$$name; \
	  CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -trimpath -o dist/$$name/ ./cmd/metadrift; \
	  cp LICENSE README.md dist/$$name; tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > checksums.txt

demo: build ## Play the five incidents, a live repair, a hand-set label, a lost taint, a plan, a Helm upgrade and two bad merges on a throwaway cluster
	@CGO_ENABLED=0 go build -o bin/demo ./internal/dev/demo/cmd
	@bin/demo bin/metadrift

sandbox: ## Run a throwaway cluster until Ctrl-C, and print its KUBECONFIG
	@CGO_ENABLED=0 go build -o bin/sandbox ./internal/dev/sandbox/cmd
	@bin/sandbox up

assets: ## Fetch or build etcd and kube-apiserver, and print their folder
	@CGO_ENABLED=0 go run ./internal/dev/sandbox/cmd assets
