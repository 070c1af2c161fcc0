// Package phone owns the one spelling of a phone number that SNS accepts.
package phone

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nyaruka/phonenumbers"
)

// maxDigits is E.164's limit. Some national plans allow more, but no text can be sent to them.
const maxDigits = 15

const example = `write it like "+1 202 555 0100"`

// E164 turns an international number, as people write it, into "+" and its
// digits. It checks the number's shape, not that it is assigned, since
// numbering plans change faster than deployments. Errors never quote the number.
func E164(text string) (string, error) {
	number, err := phonenumbers.Parse(strings.TrimSpace(text), phonenumbers.UNKNOWN_REGION)
	if errors.Is(err, phonenumbers.ErrInvalidCountryCode) {
		return "", errors.New("the phone number does not start with + and a country code; " + example)
	} else if err != nil {
		return "", fmt.Errorf("%w; %s", err, example)
	}
	if number.GetExtension() != "" {
		return "", errors.New("the phone number has an extension, which a text cannot reach")
	}
	formatted := phonenumbers.Format(number, phonenumbers.E164)
	if phonenumbers.IsPossibleNumberWithReason(number) != phonenumbers.IS_POSSIBLE || len(formatted) > len("+")+maxDigits {
		return "", errors.New("the phone number has too few or too many digits for its country; " + example)
	}
	return formatted, nil
}
