package acceptance

import (
	"encoding/json"
	"flag"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"
)

var fullSize = flag.Bool("full", false, "run the storms at their full size instead of a tenth")

func scaled(full int) int {
	if *fullSize {
		return full
	}
	return full / 10
}

func itemsAsText(t *testing.T, items []map[string]types.AttributeValue) string {
	text, err := json.Marshal(items)
	require.NoError(t, err)
	return string(text)
}
