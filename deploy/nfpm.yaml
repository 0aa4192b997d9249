# The .deb and the .rpm. scripts/dist sets the variables.
name: trailcount
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The trailcount authors
license: MIT
description: Telegraf input for a fleet's exact totals over the last minute and hour
suggests: [telegraf, memcached]
umask: 0o022
contents:
  - {src: "${BINARY}", dst: /usr/bin/trailcount, expand: true, file_info: {mode: 0o755}}
  - {dst: /etc/trailcount, type: dir}
  - {src: plugins/inputs/trailcount/sample.conf, dst: /etc/trailcount/trailcount.conf, type: config|noreplace}
  - {src: deploy/execd.conf, dst: /etc/trailcount/execd.conf.example}
  - {src: deploy/billing.conf, dst: /usr/share/trailcount/billing.conf}
  - {src: deploy/kubernetes, dst: /usr/share/trailcount/kubernetes, type: tree}
  - {src: deploy/nutcracker.yml, dst: /usr/share/trailcount/nutcracker.yml}
  - {src: deploy/grafana, dst: /usr/share/trailcount/grafana, type: tree}
  - {src: deploy/prometheus, dst: /usr/share/trailcount/prometheus, type: tree}
  - {src: docs, dst: /usr/share/doc/trailcount/docs, type: tree}
  - {src: README.md, dst: /usr/share/doc/trailcount/README.md}
  - {src: LICENSE, dst: /usr/share/doc/trailcount/copyright}
