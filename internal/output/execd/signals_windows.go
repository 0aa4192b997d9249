package execd

import "os"

// CatchSignals returns nil, since on Windows execd can ask only on stdin.
func CatchSignals() <-chan os.Signal { return nil }
