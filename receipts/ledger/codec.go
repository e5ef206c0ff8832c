package ledger

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// rowEncoding is how format 1 spells a row, for writing and for reading. The library
// is the successor of encoding/json, which reads a ledger in half the time.
var rowEncoding = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true), // omitempty leaves out 0 and false too
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	json.Deterministic(true), // a map's keys are sorted
	jsontext.EscapeForHTML(true),
	jsontext.EscapeForJS(true),
	// A line of a server's log may hold any bytes, and must not cost its row.
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
)
