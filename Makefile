VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X main.release=$(VERSION)
# The race detector needs a C compiler on Linux.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

.PHONY: help build install test lint demo sandbox assets

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/metadrift
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/metadrift ./cmd/metadrift

install: ## Install metadrift into GOBIN
	CGO_ENABLED=0 go install -ldflags '$(LDFLAGS)' ./cmd/metadrift

test: assets ## Run every test, against a real kube-apiserver
	@$(if $(RACE),,echo 'No C compiler was found, so the tests run without the race detector.')
	go test $(RACE) -timeout 30m ./...

lint: ## Run go vet and golangci-lint
	go vet ./...
	$(GOLANGCI_LINT) run ./...

demo: build ## Play the five incidents on a throwaway cluster
	@CGO_ENABLED=0 go build -o bin/demo ./internal/demo/cmd
	@bin/demo bin/metadrift

sandbox: ## Run a throwaway cluster until Ctrl-C, and print its KUBECONFIG
	@CGO_ENABLED=0 go build -o bin/sandbox ./internal/sandbox/cmd
	@bin/sandbox up

assets: ## Fetch or build etcd and kube-apiserver, and print their folder
	@CGO_ENABLED=0 go run ./internal/sandbox/cmd assets
