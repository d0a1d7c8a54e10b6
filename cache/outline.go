package cache

// An outline is an entry of a remote's, some of whose parts have been left there. Outlines are kept
// apart from the entries, so that a part which was never fetched is not taken for damage.

// AddOutline stores an outline.
func (c *Cache) AddOutline(key Key, entry *Entry) error {
	return c.commits.put(record{outlinesBucket, string(key[:])}, entry.encode(), nil)
}

// Outline returns the outline under a key, or nil.
func (c *Cache) Outline(key Key) (*Entry, error) {
	data, err := c.commits.get(record{outlinesBucket, string(key[:])})
	if data == nil {
		return nil, err
	}
	return decodeEntry(data), nil
}
