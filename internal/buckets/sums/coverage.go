package sums

import "github.com/trailcount/trailcount/internal/buckets/coverage"

// These are other names for those of package coverage.
type (
	Coverage = coverage.Coverage
	Reason   = coverage.Reason
	Writer   = coverage.Writer
	Fleet    = coverage.Fleet
)

// These are other names for those of package coverage.
const (
	Silent      = coverage.Silent
	Stopped     = coverage.Stopped
	Behind      = coverage.Behind
	Unreadable  = coverage.Unreadable
	Clock       = coverage.Clock
	Lost        = coverage.Lost
	Unsupported = coverage.Unsupported
)

// Alone is [coverage.Alone].
var Alone = coverage.Alone
