package cache

// Scratch is the folder for unfinished files, with which another process can open the same store.
func (s *Store) Scratch() string { return s.scratch }
