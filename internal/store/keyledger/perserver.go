package keyledger

// PerServer keeps something for each key on each server. A server is known by a
// nonce that is kept on it, so two names for one server share what is kept.
type PerServer[V any] struct {
	// Nonces has the nonce that each address last answered with.
	Nonces map[string]string `json:"nonces"`
	// ByNonce has what is kept of each server, by the keys' ids.
	ByNonce map[string]map[string]V `json:"books"`
}

// NewPerServer returns one that knows of no server.
func NewPerServer[V any]() PerServer[V] {
	return PerServer[V]{Nonces: map[string]string{}, ByNonce: map[string]map[string]V{}}
}

// Distinct returns what is kept of each distinct server among some addresses.
// An address that has never answered is a server of which nothing is kept.
func (p PerServer[V]) Distinct(addresses []string) []map[string]V {
	var servers []map[string]V
	seen := map[string]bool{}
	for _, address := range addresses {
		nonce := p.Nonces[address]
		if nonce != "" && seen[nonce] {
			continue
		}
		seen[nonce] = true
		servers = append(servers, p.ByNonce[nonce])
	}
	return servers
}
