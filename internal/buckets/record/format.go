// Package record encodes what writers keep in memcached: pages of counts, a head that
// lists them, and the roster that lists the heads. Decoding trusts nothing, and takes
// memory in proportion to its input. The folder testdata has a fixture of each record.
//
// # Keys
//
//	PREFIX_tc~r<shard>                         a shard of the roster; a writer's is its id modulo 64
//	PREFIX_tc~h<writer>                        a head; the id is random, and in hexadecimal
//	PREFIX_tc~p<writer>.<width>.<start>.<part> a page of counts; what passes 900 kB goes on in further parts
//	the same with .<kind>                      a page of another kind
//	PREFIX_tc~w<writer>                        when the reporter last missed one of the writer's pages
//	PREFIX_tc~n                                a random text that tells one server from another
//
// # Records, format 1
//
// A record is "tc", a letter (R, H, P for counts or Q for other pages), the format as one byte,
// a body, and a big-endian CRC-32C of all before it. In a body an id is 8 big-endian bytes, an int
// a zigzag varint, a count or flag an unsigned varint, a text a count and bytes, and a list a count
// and its elements. Times are Unix seconds unless marked. A version is at least the previous one
// plus 1, and at least the clock in nanoseconds.
//
// A roster is a list of: writer id; origin (count: 0 none, 1 log, 2 app, 3 key); and ints for the
// CRC-32C of the host name, the rank and the last renewal. A StatsD listener or feed has rank -1,
// which says that it is expected back. An entry is renewed each minute, and dropped after 26 hours.
//
// A head is: writer id; origin; texts for host and release; ints for version, process start (ns),
// clock (ms), began, counted through, lost before, seconds kept from, minutes kept from and rank
// (0 never reports, else lowest first); flags for stopped and reporting; a list of windows (int); a
// text with a line "prefix name layout" for each key, and then the annex; a list of counters (text,
// web flag); and a list of pages of counts (ints for width, start, part and version, with start and
// version as differences from the page before).
//
// A page is: in Q the kind, as a count; writer id; ints for width, start, part and version; the count
// of columns; their list, as a text; the length of each row, as 60 counts for counts and folds and
// one for the other kinds; and the rows.
//
// In that list a column is its status class (1 to 5, or 0), and then the number, from 1, of an
// earlier column of the same series, or 0 and a text: the counter, and each tag's name and value,
// joined by zero bytes. A row of counts is a count for each column. A 0 is followed by the number of
// further zeros, and zeros at the end are left out.
//
// # Kinds of page
//
//   - 0, counts: 60 buckets of a second or, for windows past an hour, of a minute.
//   - 1, folds: the same buckets. The class is 0 for a group of counts and 1 for a series, or 2 and 3
//     for latency. A group is the counter with the tag "group", whose value is the CRC-32 of a series modulo 256.
//   - 2, latency: a text for each column, made of counts: the total's microseconds and its further
//     nanoseconds; a list of thresholds (microseconds, requests); and for each bin in use, twice its
//     distance from the last, plus 1 if a count other than 1 follows.
//   - 3, top: a text for each thing that is ranked: the most that was taken from any item, for requests,
//     bytes and errors; and for each item its text and those three amounts.
//   - 4, period: one row of counts. It stays in the state file.
//   - 5, notes: the row is a part of the source's own text.
//   - 6, pairs: as top. It is a kind of its own so that 0.2.0 skips it.
//   - 7, distinct: a text for each thing that is counted, whose first byte is its form. Form 1 is up to
//     256 sorted big-endian XXH64 hashes. Form 2 is a dense sketch of axiomhq/hyperloglog (its version 2,
//     precision 13, fed the same hashes), packed as zstd packs literals.
//   - 8, offers: the row is the lines of keys that are past the head's 32 kB.
//
// # The annex
//
// Release 0.1.0 refuses a head with a new field, and ignores an unknown line among its keys. So the
// rest of a head is the last such line, which also keeps it in step with the head: "~", a space, and
// unpadded base64 of sections, each a count that names it and a text. A section's number is its
// version. A reader skips sections and kinds that it does not know, and fields after those that it knows.
//
//  1. Flags for written with an annex, retired and unreadable; ints for joined, last refilled, folded
//     without a page of folds before, short summaries kept from, long ones kept from, and a bit for each
//     kind that is switched off.
//  2. A list of what it counts: kind; texts for counter and detail; since when (int); and whether any
//     line has had it (flag). A detail is "by" or "keeps" and a tab before each tag's name, "within" and a
//     threshold in nanoseconds, "routes" and a checksum, "any name", "label" and the name of one whose
//     value has changed, or the name of what is summarized.
//  3. A kind, and a list of its pages as in the head. It comes once for each kind.
//  4. Labels: a list of texts for name and value.
//  5. Health, the numbers that a writer shows about itself: a list of name (text) and value (int).
//  6. Exclusions: the CRC-32 of the sorted patterns (int), and their text, cut to 120 bytes.
//  7. The name of a StatsD listener or feed among its host's writers, and a flag for stopped. The head's
//     own flag stays unset, so that 0.2.0 does not take it for a Go service that has finished.
//
// # The key ledger, format 1
//
// A reporter shares the history of its application keys as a writer of origin 3. Its counters are named
// "prefix counter", and its notes are the ledger: JSON in raw DEFLATE, cut into parts. It has "format",
// "servers", "nonces" by address, "books" with each key's last value by nonce, and "tracks", which say for
// each key since when it is known and in which seconds counts were lost. Readers choose one such
// history, and never add up two. Package keyledger has its fixture.
package record
