package mysql

import (
	"database/sql/driver"
	"encoding/json"
	"regexp"
)

var (
	numberText = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)
	dateText   = regexp.MustCompile(`^\d{4}-\d\d?-\d\d?([ T][\d:.]+)?$`)
)

// refuseMisfit returns the Codec.Refuse of a family of types. The server would
// convert a value of the wrong type in silence, and start at the wrong row.
func refuseMisfit(family string) func(any) string {
	return func(value any) string {
		plain, _ := driver.DefaultParameterConverter.ConvertValue(value) // the driver judges the rest
		var text []byte
		isText, isNumber := false, false
		switch plain := plain.(type) {
		case string:
			text, isText = []byte(plain), true
		case []byte:
			text, isText = plain, plain != nil
		case int64, float64, bool:
			isNumber = true
		}
		switch family {
		case "integer", "DECIMAL", "FLOAT", "DOUBLE", "BIT":
			if isText && !numberText.Match(text) {
				return "it needs a number"
			}
		case "DATE", "DATETIME", "TIMESTAMP":
			if isNumber || isText && !dateText.Match(text) {
				return "it needs a time.Time, or text such as 2026-03-01 10:00:00"
			}
		case "text", "bytes":
			if isNumber {
				return "it needs text"
			}
		case "JSON":
			if isText && !json.Valid(text) {
				return "it needs JSON text, with a string in its quotes"
			}
		}
		return ""
	}
}
