package record

import "strings"

const labelLead = "label "

// PresentLabel returns the topic of counting under a label's present value. A writer
// has it only once that value has changed, and lacks it before the change.
func PresentLabel(name string) Topic { return Topic{Detail: labelLead + name} }

// IsPresentLabel reports whether the topic is one of [PresentLabel].
func (t Topic) IsPresentLabel() bool {
	return t.Kind == Counts && strings.HasPrefix(t.Detail, labelLead)
}

// RelabelledBefore returns the second before which the writer had another value for a label, or 0.
func (h *Head) RelabelledBefore(name string) int64 {
	if ability := h.Ability(PresentLabel(name)); ability != nil {
		return ability.Since
	}
	return 0
}
