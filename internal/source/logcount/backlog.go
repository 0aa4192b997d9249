package logcount

// A late line counts when it was written, and so does a line with no stamp. While a file is watched, that is
// known to the second. In a backlog, only the lines around it can tell.
const (
	// lateLogLines is how many late lines in a row show that a server writes all of its lines late.
	// The stamps of a backlog then say nothing of when any of it was written.
	lateLogLines = 3
	// nearSeconds is how far apart the lines around a late one may be, and still tell when it was written.
	nearSeconds = 2
)

// backlog is what a file keeps to decide whether a backlog's lines count in the seconds that they would have.
type backlog struct {
	// guess is the second given to the late lines since the last timely one, or 0 if there are none.
	guess     int64
	misplaced bool
}

// placeLate returns the second in which a late line counts.
func (f *File) placeLate(b *Bounds) int64 {
	f.LateInARow = min(f.LateInARow+1, lateLogLines)
	second := b.Earliest
	if b.Backlog {
		second = max(second, f.rejects.good.lastSecond)
		f.backlog.guess = second
		f.backlog.misplaced = f.backlog.misplaced || f.LateInARow == lateLogLines
	}
	return min(second, b.Latest)
}

// endLateLines is for the first timely line after some late ones.
func (f *File) endLateLines(second int64, b *Bounds) {
	if b.Backlog && f.LateInARow == lateLogLines {
		f.backlog.misplaced = true
	}
	f.LateInARow = 0
	f.checkGuess(second)
}

// checkGuess takes a second by which the last late lines had been written.
func (f *File) checkGuess(writtenBy int64) {
	if f.backlog.guess != 0 && writtenBy-f.backlog.guess > nearSeconds {
		f.backlog.misplaced = true
	}
	f.backlog.guess = 0
}

// Misplaced reports whether lines of the backlog may count in other seconds than if the file had been watched.
func (f *File) Misplaced() bool { return f.backlog.misplaced }

// EndBacklog says that the file has been read to its end, in a second. It returns what Misplaced came to.
func (f *File) EndBacklog(second int64) (misplaced bool) {
	f.checkGuess(second)
	misplaced = f.backlog.misplaced
	f.backlog = backlog{}
	return misplaced
}
