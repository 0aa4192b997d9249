package route

// HasRoutes reports whether routes were given, so that none is made from a path.
func (t *Table) HasRoutes() bool { return t.listed > 0 }
