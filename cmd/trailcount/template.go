package main

import "github.com/trailcount/trailcount/plugins/inputs/trailcount"

// addTemplate gives each --template a bucket of its own.
func (o *options) addTemplate(template string) error {
	o.block.Buckets = append(o.block.Buckets, trailcount.Bucket{Templates: []string{template}})
	return nil
}
