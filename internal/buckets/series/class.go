package series

// Class is the first digit of an HTTP status, or 0 for any other count.
type Class uint8

// Classes is the number of classes.
const Classes = 6

// ClassOf returns the class of a status code.
func ClassOf(status int) Class {
	if status < 100 || status > 599 {
		return 0
	}
	return Class(status / 100)
}
