package counter

// Queue is a conveyor of a fixed number of counts. Each shift drops the oldest
// count and brings in a zero as the newest. It is not safe for concurrent use.
type Queue struct {
	slots  []int64
	newest int
	total  Sum
}

// NewQueue returns a queue of length zeros. It panics if length is below 1.
func NewQueue(length int) *Queue {
	if length < 1 {
		panic("counter: a queue needs at least one slot")
	}
	return &Queue{slots: make([]int64, length)}
}

// Add adds n to the count that was the newest age shifts ago, and reports
// whether the queue holds that count.
func (q *Queue) Add(age, n int64) bool {
	if age < 0 || age >= int64(len(q.slots)) {
		return false
	}
	i := q.newest - int(age)
	if i < 0 {
		i += len(q.slots)
	}
	q.total.Sub(q.slots[i])
	q.slots[i] = Plus(q.slots[i], n)
	q.total.Add(q.slots[i])
	return true
}

// Shift moves the conveyor on by steps. However many they are, it costs no
// more than one turn of the queue. Negative steps do nothing.
func (q *Queue) Shift(steps int64) {
	for range min(steps, int64(len(q.slots))) {
		q.newest++
		if q.newest == len(q.slots) {
			q.newest = 0
		}
		q.total.Sub(q.slots[q.newest])
		q.slots[q.newest] = 0
	}
}

// Total returns the sum of the counts in the queue.
func (q *Queue) Total() int64 {
	return q.total.Int64()
}
