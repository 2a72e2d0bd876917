package connect

import (
	"encoding/json"
	"math"
	"unicode/utf8"

	"github.com/riffle-db/riffle"
)

// Decimal is an exact number, spelled in digits. In JSON it is a string.
type Decimal string

// The forms of RFC 3339 for values that have no zone.
const (
	dateLayout      = "2006-01-02"
	wallClockLayout = "2006-01-02T15:04:05.999999999"
)

// normalizeRows replaces each value other than NULL with what convert, which
// knows one engine's types, makes of it.
func normalizeRows(columns []riffle.Column, rows [][]any, convert func(columnType string, value any) any) {
	for _, row := range rows {
		for i, value := range row {
			if value != nil {
				row[i] = encodable(convert(columns[i].Type, value))
			}
		}
	}
}

// encodable replaces the values that encoding/json refuses or takes for null.
func encodable(value any) any {
	var number float64
	switch v := value.(type) {
	case float32:
		number = float64(v)
	case float64:
		number = v
	case []byte:
		if v == nil {
			return []byte{}
		}
	}
	switch {
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	}
	return value
}

// asText returns a value that the driver gave as either string or bytes.
func asText(value any) (string, bool) {
	if bytes, ok := value.([]byte); ok {
		return string(bytes), true
	}
	text, ok := value.(string)
	return text, ok
}

// asJSON marks the value of a JSON column as JSON, if it is.
func asJSON(value any) any {
	if text, ok := asText(value); ok && utf8.ValidString(text) && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return value
}

func asDecimal(value any) any {
	if text, ok := asText(value); ok {
		return Decimal(text)
	}
	return value
}
