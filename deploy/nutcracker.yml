# twemproxy (Debian's nutcracker) in front of three memcached shards, explained in
# docs/memcached.md. Put in your own shards, and give every copy of the proxy the
# same list. Keep a shard's name, the last word, when its address changes.

# For access logs and Go services. A dead shard is left out, and the hosts write
# their records again to the others.
records:
  listen: 127.0.0.1:22121
  hash: murmur
  distribution: ketama
  # Milliseconds, and well under trailcount's timeout.
  timeout: 400
  auto_eject_hosts: true
  server_failure_limit: 2
  server_retry_timeout: 30000
  servers:
    - cache-1:11211:1 shard-1
    - cache-2:11211:1 shard-2
    - cache-3:11211:1 shard-3

# For keys that applications increment. Each stays on its shard, dead or alive:
# a key that moved and came back would count its old value as new traffic.
keys:
  listen: 127.0.0.1:22122
  hash: murmur
  distribution: ketama
  timeout: 400
  auto_eject_hosts: false
  servers:
    - cache-1:11211:1 shard-1
    - cache-2:11211:1 shard-2
    - cache-3:11211:1 shard-3
