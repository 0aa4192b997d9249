TELEGRAF := github.com/influxdata/telegraf/cmd/telegraf@v1.37.2
TELEGRAF_PLUGINS := inputs.execd,inputs.tail,parsers.grok,parsers.influx,aggregators.basicstats,outputs.file,outputs.influxdb,serializers.influx
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
NFPM := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
INSTALL := GOBIN="$(CURDIR)/.tools" go install

.PHONY: build test lint tools demo dist sim fuzz bench soak clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/trailcount ./cmd/trailcount

sample.log: internal/testbed/loggen/loggen.go
	go run ./internal/testbed/loggen/cmd > $@

# The tests mostly wait for real seconds to pass, so more run at once than there are cores.
test: tools
	go test -race -p 2 -parallel 4 -timeout 40m ./...

lint: .tools/golangci-lint
	go vet -tags bench ./...
	.tools/golangci-lint run

tools: .tools/telegraf .tools/nfpm
	scripts/install memcached influxd nginx logrotate java spymemcached php php-memcached pymemcache rpm curl

.tools/telegraf:
	$(INSTALL) -tags custom,$(TELEGRAF_PLUGINS) $(TELEGRAF)

.tools/golangci-lint:
	$(INSTALL) $(LINT)

.tools/nfpm:
	$(INSTALL) $(NFPM)

demo: build .tools/telegraf
	go build -o .tools/loggen ./internal/testbed/loggen/cmd
	-scripts/install memcached nginx curl
	@exec scripts/demo

dist: .tools/nfpm
	scripts/dist

sim:
	go test -timeout 0 -run TestSimulation ./internal/store/fleetcache -seeds 1000

fuzz:
	go test -run '^$$' -fuzz FuzzParse -fuzztime 1m ./internal/source/logformat
	go test -run '^$$' -fuzz FuzzClock -fuzztime 1m ./internal/source/logformat
	go test -run '^$$' -fuzz FuzzDecode -fuzztime 1m ./internal/buckets/record
	go test -run '^$$' -fuzz FuzzAnyValue -fuzztime 1m ./internal/buckets/series

bench: .tools/telegraf
	scripts/install memcached mawk mtail goaccess
	go test -tags bench -count 1 -timeout 0 -v -skip TestSoak ./bench

soak:
	scripts/install memcached logrotate
	go test -tags bench -count 1 -timeout 0 -v -run TestSoak ./bench

clean:
	rm -rf bin dist sample.log
