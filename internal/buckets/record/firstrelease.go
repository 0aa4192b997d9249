package record

// firstReleaseTags are the tags that release 0.1.0 could give a log, in order of name.
var firstReleaseTags = []string{"code", "file", "method", "vhost"}

func (h *Head) isFirstRelease() bool { return h.FoldsUnmarked }

// translateFirstRelease says of a head of release 0.1.0, which has no annex, what a
// later release would have said. No code outside this package tells the two apart.
func (h *Head) translateFirstRelease() {
	switch h.Origin {
	case Log:
		h.Abilities = append(h.Abilities, firstReleaseLogAbilities...)
	case App:
		// Its HTTP handlers counted requests, and did not time them.
		for _, c := range h.Counters {
			if c.Web {
				timing := Topic{Kind: Latency, Counter: c.Name}
				h.Abilities = append(h.Abilities, Ability{Topic: timing, Since: Never, Assumed: true})
			}
		}
	}
}

// firstReleaseLogAbilities are sizes, and a split by any choice of tags: it did not list its own.
var firstReleaseLogAbilities = func() []Ability {
	details := []string{tagsLead}
	for _, tag := range firstReleaseTags {
		for _, without := range details {
			details = append(details, without+"\t"+tag)
		}
	}
	abilities := []Ability{{Topic: Sizes, Assumed: true}}
	for _, detail := range details[1:] {
		abilities = append(abilities, Ability{Topic: Topic{Detail: detail}, Assumed: true})
	}
	return abilities
}()
