# Everything builds without cgo. Property tests are seeded; set RAPID_SEED to try another seed.
export CGO_ENABLED := 0
export RAPID_SEED ?= 2027

# Most tests wait on timers, so more of them can run at once than there are cores.
TEST := go test -count=1 -parallel 4 -timeout 20m

# The packages with tests behind the build tag "services".
SERVICE_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir=bench '^//go:build services' .)))

.PHONY: build demo test test-services lint bench

build: ## Build bin/lazaret.
	go build -o bin/lazaret ./cmd/lazaret

demo: ## Run the shop, and leave its console up. It needs only Go; the first build takes about five minutes.
	@go run ./examples/bfstore

test: ## Run every test that needs only Go.
	$(TEST) ./...

test-services: ## Install RabbitMQ, PostgreSQL, moto and the other clients, and test against them.
	.ci/with-tools .ci/no-skips $(TEST) -v -tags services $(SERVICE_PACKAGES)

lint: ## Run golangci-lint, go vet and workflowcheck, and validate the other files.
	.ci/with-tools golangci-lint run
	go vet -tags services,azure ./...
	go run go.temporal.io/sdk/contrib/tools/workflowcheck@v0.5.0 -test=false -config .ci/workflowcheck.yaml ./workflows
	.ci/with-tools docker-compose --file docker-compose.temporal.yml config --quiet

BENCHMARK = .ci/with-tools go test -tags services -run '^$$' -bench '$(or $(BENCH),.)' -skip BenchmarkPublish -benchtime 1x -p 1 -timeout 3h

bench: SHELL := bash
bench: ## Measure each figure of docs/performance.md beside its baseline, COUNT times. BENCH picks benchmarks; SIZES has flags for ./bench.
	mkdir -p bin && set -o pipefail && for run in $$(seq $(or $(COUNT),3)); do \
		$(BENCHMARK) ./bench $(SIZES) && $(BENCHMARK) ./broker/... ./testsuite/consumers ./internal/triage || exit; \
	done | tee bin/bench.txt
	go run ./bench/report -json bin/bench.json < bin/bench.txt
