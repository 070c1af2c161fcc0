package host

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// item is a row as the host wrote it. A missing row is nil, and reads as empty.
type item map[string]types.AttributeValue

func stringValue(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func numberValue(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func (i item) text(name string) string {
	switch value := i[name].(type) {
	case *types.AttributeValueMemberS:
		return strings.TrimSpace(value.Value)
	case *types.AttributeValueMemberN:
		return value.Value
	case *types.AttributeValueMemberBOOL:
		return strconv.FormatBool(value.Value)
	default:
		return ""
	}
}

func (i item) number(name string) (int64, bool) {
	n, err := strconv.ParseFloat(i.text(name), 64)
	return int64(n), err == nil && math.Abs(n) < math.MaxInt64
}

var wordSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// says reports whether the attribute is one of the words, so that in_progress,
// IN_PROGRESS and "In Progress" are all one.
func (i item) says(name string, words ...string) bool {
	value := wordSeparators.Replace(i.text(name))
	for _, word := range words {
		if strings.EqualFold(value, wordSeparators.Replace(word)) {
			return true
		}
	}
	return false
}

func (i item) nested(name string) item {
	if value, isMap := i[name].(*types.AttributeValueMemberM); isMap {
		return value.Value
	}
	return nil
}

// Parsing accepts a fraction of a second after any of these. A time without a zone is UTC.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05"}

// time reads ISO 8601 or an epoch count. Anything else is the zero time.
func (i item) time(name string) time.Time {
	if count, isNumber := i.number(name); isNumber && count > 0 {
		return time.Unix(0, count*int64(epochUnit(count))).UTC()
	}
	text := strings.Replace(strings.ToUpper(i.text(name)), " ", "T", 1)
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC()
		}
	}
	return time.Time{}
}

// epochUnit tells a count's unit from its size, which is unambiguous for any time since 1973.
func epochUnit(count int64) time.Duration {
	unit := time.Second
	for ; count >= 1e11 && unit > time.Nanosecond; count /= 1000 {
		unit /= 1000
	}
	return unit
}

// isoMillis is how JavaScript writes a time. Its fixed width makes it sort.
const isoMillis = "2006-01-02T15:04:05.000Z"

// timeLike writes a time as the attribute holds one now, since an index on it accepts one type only.
func (i item) timeLike(name string, at time.Time) types.AttributeValue {
	if count, isNumber := i.number(name); isNumber {
		return i.numberLike(name, at.UnixNano()/int64(epochUnit(count)))
	}
	return stringValue(at.UTC().Format(isoMillis))
}

func (i item) numberLike(name string, n int64) types.AttributeValue {
	if _, quoted := i[name].(*types.AttributeValueMemberS); quoted {
		return stringValue(strconv.FormatInt(n, 10))
	}
	return numberValue(n)
}
