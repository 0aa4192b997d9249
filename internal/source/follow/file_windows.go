package follow

import "io/fs"

// Windows lets nobody rename or delete a file that we have open, so its name identifies it.
func idOf(name string, _ fs.FileInfo) fileID { return fileID{inode: hash([]byte(name))} }

func (f *file) deleted() bool { return false }
