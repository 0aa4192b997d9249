package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Order is what rows are sorted by. The zero value is [Worst].
type Order string

// The orders. All but ByName have the highest first.
const (
	Worst      Order = "worst"
	ByErrors   Order = "errors"
	ByRatio    Order = "ratio"
	ByRequests Order = "requests"
	ByBytes    Order = "bytes"
	ByP50      Order = "p50"
	ByP99      Order = "p99"
	ByName     Order = "name"
)

var orders = []Order{Worst, ByErrors, ByRatio, ByRequests, ByBytes, ByP50, ByP99, ByName}

// Orders lists them for a person.
const Orders = "worst, errors, ratio, requests, bytes, p50, p99 or name"

// ParseOrder takes any letter case.
func ParseOrder(name string) (Order, error) {
	order := Order(strings.ToLower(name))
	if !slices.Contains(orders, order) {
		return "", fmt.Errorf("it is not %s", Orders)
	}
	return order, nil
}

// urgency has the states from the worst to the best.
var urgency = []State{Failing, Missing, Slow, Errors, Unknown, Idle, OK, Stopped, Retired}

func (o Order) isWorst() bool { return o == "" || o == Worst }

func (o Order) compareHosts(a, b Host) int {
	if o.isWorst() && a.State != b.State {
		return cmp.Compare(slices.Index(urgency, a.State), slices.Index(urgency, b.State))
	}
	return o.compareRows(a.Row, b.Row)
}

func (o Order) compareRows(a, b Row) int {
	return cmp.Or(o.compareFigures(a, b), cmp.Compare(a.Name, b.Name))
}

func (o Order) compareFigures(a, b Row) int {
	switch o {
	case ByErrors:
		return cmp.Compare(b.errors(), a.errors())
	case ByRatio:
		return cmp.Compare(b.ratio(), a.ratio())
	case ByRequests:
		return cmp.Compare(b.requests(), a.requests())
	case ByBytes:
		return cmp.Compare(known(b.Bytes).Sum, known(a.Bytes).Sum)
	case ByP50:
		return cmp.Compare(known(b.Latency).P50, known(a.Latency).P50)
	case ByP99:
		return cmp.Compare(b.p99(), a.p99())
	case ByName:
		return 0
	}
	return cmp.Or(
		cmp.Compare(b.seriousErrors(), a.seriousErrors()),
		ByP99.compareFigures(a, b),
		ByErrors.compareFigures(a, b),
		ByRequests.compareFigures(a, b),
	)
}

// seriousErrors leaves out the stray errors that any busy row has, which do not outweigh being slow.
func (r Row) seriousErrors() int64 {
	if r.IsFailing() {
		return r.errors()
	}
	return 0
}

// known returns a part of a row, or zeros if it is not known.
func known[T Requests | Amount | Latency](part *T) (value T) {
	if part != nil {
		value = *part
	}
	return value
}

func (r Row) requests() int64 { return known(r.Requests).Sum }
func (r Row) errors() int64   { return known(r.Requests).Sum5xx }
func (r Row) ratio() float64  { return known(r.Requests).ErrorRatio }
func (r Row) p99() float64    { return known(r.Latency).P99 }
func (r Row) isTimed() bool   { return known(r.Latency).Count > 0 }
func (r Row) isUnknown() bool { return r.Requests == nil && r.Bytes == nil && r.Latency == nil }

// IsFailing reports whether so many of the row's requests are 5xx that a person should look.
func (r Row) IsFailing() bool { return r.ratio() >= FailingRatio }
