//go:build unix

package execd

import (
	"os"
	"os/signal"
	"syscall"
)

// CatchSignals returns the signals by which execd can ask for a gather. From now
// on they no longer end the process.
func CatchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	return signals
}
