TELEGRAF := github.com/influxdata/telegraf/cmd/telegraf@v1.37.2
TELEGRAF_PLUGINS := inputs.execd,inputs.net,inputs.statsd,inputs.tail,parsers.grok,parsers.influx,aggregators.basicstats,outputs.execd,outputs.file,outputs.influxdb,outputs.influxdb_v2,outputs.prometheus_client,serializers.influx
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
NFPM := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
APIDIFF := golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
INSTALL := GOBIN="$(CURDIR)/.tools" go install
# Each version and list of plugins has a folder of its own, so a change builds Telegraf anew.
TELEGRAF_BUILD := telegraf-$(firstword $(shell echo $(TELEGRAF) $(TELEGRAF_PLUGINS) | cksum))

.PHONY: build quick test lint tools telegraf demo demo-tools screenshot dist sim fuzz bench soak clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/trailcount ./cmd/trailcount

sample.log: internal/testbed/loggen/loggen.go
	go run ./internal/testbed/loggen/cmd > $@

# With -short, a test that needs a server or any other program is skipped.
quick:
	go test -short -p 4 -parallel 8 $$(go list ./... | grep -v '/e2e$$')

# The tests mostly wait for real seconds to pass, so more run at once than there are cores.
test: tools
	go test -race -p 2 -parallel 4 -timeout 40m ./...

# The linter's cache holds absolute paths, so one that is shared with another checkout gives false findings.
lint: .tools/golangci-lint
	go vet -tags bench ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" .tools/golangci-lint run

tools: telegraf .tools/nfpm .tools/apidiff
	scripts/install memcached nutcracker saslpasswd2 sasl-plain influxd prometheus promtool nginx haproxy caddy gunicorn logrotate zstd xz bzip2 \
		java spymemcached php php-memcached pymemcache python3-statsd chromium rpm curl tmux git

# The link is replaced by a rename, so tests that are running always find a whole program.
telegraf: .tools/$(TELEGRAF_BUILD)/telegraf
	@ln -s $(TELEGRAF_BUILD)/telegraf .tools/telegraf.$$$$ && mv -f .tools/telegraf.$$$$ .tools/telegraf

.tools/$(TELEGRAF_BUILD)/telegraf:
	GOBIN="$(CURDIR)/$(@D)" go install -tags custom,$(TELEGRAF_PLUGINS) $(TELEGRAF)

.tools/apidiff:
	$(INSTALL) $(APIDIFF)

.tools/golangci-lint:
	$(INSTALL) $(LINT)

# Debian has no DuckDB, so it comes from conda-forge, with micromamba.
.tools/duckdb:
	micromamba create -y -p "$(CURDIR)/.tools/duckdb-cli" -c conda-forge duckdb-cli
	ln -sf duckdb-cli/bin/duckdb $@

.tools/nfpm:
	$(INSTALL) $(NFPM)

demo-tools: build telegraf
	go build -o .tools/loggen ./internal/testbed/loggen/cmd
	go build -o .tools/demopast ./internal/testbed/demopast
	-scripts/install memcached nginx curl

demo: demo-tools
	@exec scripts/demo

screenshot: demo-tools
	scripts/install chromium fonts-inter
	scripts/screenshot docs/page.png

dist: .tools/nfpm
	scripts/dist

sim:
	go test -timeout 0 -run TestSimulation ./internal/agent ./internal/source/appkeys -seeds 1000

FUZZTIME := 1m

# go test -list prints a package's names before the line that names the package.
fuzz:
	@set -e; listed=$$(go test -list '^Fuzz' ./...) || { echo "$$listed"; exit 1; }; \
	echo "$$listed" | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | \
	while read -r package name; do \
		echo "$$name in $$package"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) $$package; \
	done

bench: telegraf .tools/duckdb
	scripts/install memcached mawk mtail goaccess
	go test -tags bench -count 1 -timeout 0 -v -skip TestSoak ./bench

soak:
	scripts/install memcached logrotate
	go test -tags bench -count 1 -timeout 0 -v -run TestSoak ./bench

clean:
	rm -rf bin dist sample.log
