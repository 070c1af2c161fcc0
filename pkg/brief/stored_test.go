package brief

import (
	"testing"

	"github.com/rrq-factory/sentinel/pkg/store/storetest"
)

func TestVersionOneRecordsOpenWhole(t *testing.T) {
	storetest.RecordOpensWhole[roster](t, "v1/brief-roster")
	storetest.RecordOpensWhole[quietBrief](t, "v1/brief-quiet")
}
