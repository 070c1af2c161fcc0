package host

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel/pkg/config"
)

func FuzzTimeThatIsWrittenBackReadsTheSame(f *testing.F) {
	for _, text := range []string{"2026-03-14T02:00:00.000Z", "2026-03-14 02:00:00+05", "1773453600", "1773453600000.5", "NaN", "-1", "1e30", "99999999999", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		row := item{"at": stringValue(text)}
		if at := row.time("at"); at.Year() >= 1974 && at.Year() < 2262 {
			require.Equal(t, at.Unix(), item{"at": row.timeLike("at", at)}.time("at").Unix())
		}
	})
}

func FuzzKeyGivesBackItsID(f *testing.F) {
	for _, id := range []string{"job_1", "JOB#1", "{userId}", "a.(v1)", "$1"} {
		f.Add(id)
	}
	s := newShape(config.KeyShape{"pk": "JOB#{jobId}.(v1)", "sk": "STATE"})
	f.Fuzz(func(t *testing.T, id string) {
		if id != "" {
			require.Equal(t, ids{jobSlot: id}, s.ids(s.key(ids{jobSlot: id})))
		}
	})
}
