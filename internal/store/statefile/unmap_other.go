//go:build !linux

package statefile

import bolt "go.etcd.io/bbolt"

func shed(*bolt.DB) {}
