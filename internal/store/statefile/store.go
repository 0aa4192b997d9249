package statefile

import (
	"errors"
	"fmt"
	"sync"

	"github.com/trailcount/trailcount/internal/process/warn"
)

// Store is an agent's state file as its sources share it. The file is opened when it is
// first needed, and every failure is a warning, since counting goes on without it.
// It is safe for concurrent use. A nil Store has nothing, and keeps nothing.
type Store struct {
	path  string
	owner Owner
	log   *warn.Log

	mu       sync.Mutex
	tried    bool
	file     *File // nil if it could not be opened
	contents Contents
}

// NewStore returns a store that has not touched the file.
func NewStore(path string, owner Owner, log *warn.Log) *Store {
	return &Store{path: path, owner: owner, log: log}
}

// Path returns where the file is.
func (s *Store) Path() string { return s.path }

// Take returns what a section held when the file was opened, once. Its Snapshot is nil if there is nothing.
func (s *Store) Take(section Section) Part {
	if s == nil {
		return Part{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.tried {
		s.tried = true
		s.open()
	}
	part := s.contents.Parts[section]
	delete(s.contents.Parts, section)
	return part
}

func (s *Store) open() {
	var err error
	s.file, s.contents, err = Open(s.path, s.owner)
	if errors.Is(err, ErrDamaged) { // it has been set aside
		s.log.Warn("damaged", err)
		s.file, s.contents, err = Open(s.path, s.owner)
	}
	if err != nil {
		s.log.Warn("state", fmt.Errorf("%w; running without it, so a restart depends on memcached", err))
		return
	}
	if was := s.contents.Owner; was != s.owner && was != (Owner{}) {
		s.log.Warn("state", fmt.Errorf(
			"state file %s was that of host %q and prefix %q: starting afresh", s.path, was.Host, was.Prefix))
	}
}

// Cloned reports whether the file was another host's when Take opened it.
func (s *Store) Cloned() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	host := s.contents.Owner.Host
	return host != "" && host != s.owner.Host
}

// Free reports whether the file exists, is sound, and is open in no process.
func (s *Store) Free() bool {
	if s == nil {
		return false
	}
	_, err := Read(s.path)
	return err == nil
}

// Commit replaces a section, after a Take. If it fails, a restart counts the same input
// again as the same writer, which replaces its pages and doubles nothing.
func (s *Store) Commit(section Section, part Part) {
	file := s.opened()
	if file == nil {
		return
	}
	if err := file.Commit(section, part); err != nil {
		s.log.Warn("state", err)
	}
}

// Close lets another agent open the file.
func (s *Store) Close() {
	if file := s.opened(); file != nil {
		file.Close()
	}
}

func (s *Store) opened() *File {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.file
}
