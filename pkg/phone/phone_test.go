package phone_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rrq-factory/sentinel/pkg/phone"
)

func TestAnInternationalNumberIsAcceptedHoweverItIsSpelt(t *testing.T) {
	for text, want := range map[string]string{
		"+12025550100":          "+12025550100",
		" +1 (202) 555-0100\n":  "+12025550100",
		"+1.555.010.0199":       "+15550100199",
		"+1 555 123 4567":       "+15551234567",
		"tel:+1-202-555-0100":   "+12025550100",
		"+44 (0)7700 900123":    "+447700900123",
		"+91\u00a098765 43210":  "+919876543210",
		"\u202a+61 491 570 156": "+61491570156",
	} {
		got, err := phone.E164(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestANumberThatCannotBeTextedIsRefusedWithTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"202 555 0100":           "country code",
		"12025550100":            "country code",
		"+999 555 0100":          "country code",
		"+1 555 0100":            "too few or too many digits",
		"+1 202 555 0100 99":     "too few or too many digits",
		"+1 202 555 0100 ext. 4": "extension",
		"":                       "not a number",
		"on call":                "not a number",
	} {
		_, err := phone.E164(text)
		assert.ErrorContains(t, err, cause, text)
	}
}
