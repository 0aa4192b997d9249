// Package statefile keeps an agent's counts, and the positions that go with them, in a bbolt file.
//
// # Format 1
//
// Values that are not records end in a big-endian CRC-32. Every page header of the file is checked
// before bbolt is allowed to trust it. These are its buckets:
//
//   - meta has "format" (one byte), "host" and "prefix". It also has a bucket "source NAME" for each
//     StatsD listener, laid out as logs is. Release 0.2.0 does not look there.
//   - logs has "head", a bucket "pages" of page records named as in memcached, and "notes". Further
//     parts of the notes are "notes.1", "notes.2" and so on.
//   - keys is the same for keys that only grow. Its notes are the ledger, not compressed.
//
// The logs' notes are JSON with a "format" of their own, which package accesslog describes. Format 1 is
// one part, with "patterns", "files" (each one's offset and the hashes that identify it), "sockets", "lag"
// and "periods". Format 2 deals the patterns and files out to further parts. Notes with no format are
// those of 0.1.0, and notes in a newer one are refused with a warning.
//
// The folder testdata here, and that of package agent, have a fixture of the file as each release writes it.
package statefile
