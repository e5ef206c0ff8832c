package receipts

// A figure that is unknown is a nil pointer in a record, and never zero.

// Known turns a figure that may be missing into one that may be nil.
func Known(value float64, ok bool) *float64 {
	if !ok {
		return nil
	}
	return &value
}

// Or returns what a pointer holds, or the fallback if that is unknown.
func Or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
