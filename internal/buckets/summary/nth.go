package summary

import "slices"

// maxPartitions is how often nth partitions before it takes its pivots for unlucky, or chosen to be.
const maxPartitions = 32

// nth returns what sorting would put at an index, by Hoare's selection. It reorders the values.
// With a sort in its place, an agent that ranks paths takes 5 % more.
func nth(values []int64, index int) int64 {
	for range maxPartitions {
		lowEnd, highStart := partition(values, values[index])
		switch {
		case index < lowEnd:
			values = values[:lowEnd]
		case index >= highStart:
			values = values[highStart:]
			index -= highStart
		default:
			return values[index]
		}
	}
	slices.Sort(values)
	return values[index]
}

// partition reorders values around one of them. None before lowEnd is then above
// that pivot, none from highStart on is below it, and any between the two equals it.
func partition(values []int64, pivot int64) (lowEnd, highStart int) {
	left := 0
	right := len(values) - 1
	for left <= right {
		for values[left] < pivot {
			left++
		}
		for values[right] > pivot {
			right--
		}
		if left <= right {
			values[left], values[right] = values[right], values[left]
			left++
			right--
		}
	}
	return right + 1, left
}
