package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

const small = `name: shop
mode: auto
operator:
  phone: +12025550100
components:
  resize:
    lambda:
      timeout: 15m
    actions: [RESTART_LAMBDA]
`

func TestProfileHasTheDocumentedThresholds(t *testing.T) {
	c := config.RRQ()
	assert.Equal(t, alert.Shadow, c.Mode)
	assert.Len(t, c.OfKind(config.KindLambda), 7)
	assert.Equal(t, 10*time.Minute, c.Components["portrait-gen-ec2"].EC2.Silence.Duration)
	assert.Equal(t, "/aws/lambda/rrq-av-sync", c.Components["av-sync"].Lambda.LogGroup)
	assert.Equal(t, "rrq-sentinel-alerts", c.Names().Topic)
	assert.True(t, c.Components["uploader"].UnsafeToRepeat)
	assert.Empty(t, c.Components["uploader"].Actions)
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(small)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":           small,
		"BOM":             "\uFEFF" + small,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(small, "\n", "\r\n"),
		"document start":  "# ours\n---\n" + small + "\n\n",
		"empty documents": "%YAML 1.2\n---\n# ours\n---\n" + small + "...\n---\n",
		"no-break spaces": strings.ReplaceAll(small, " ", "\u00a0"),
		"merged list": strings.Replace(small, "  resize:\n    lambda:\n      timeout: 15m\n",
			"  a: &a {lambda: {timeout: 15m}}\n  b: &b {lambda: {timeout: 1m}}\n  resize:\n    <<: [*a, *b]\n", 1),
		"words":       strings.Replace(small, "15m", "15 Minutes", 1),
		"two units":   strings.Replace(small, "15m", "14 min 60 sec", 1),
		"letter case": strings.NewReplacer("auto", "AUTO", "RESTART_LAMBDA", "restart-lambda").Replace(small),
		"lone action": strings.Replace(small, "[RESTART_LAMBDA]", "RESTART_LAMBDA", 1),
		"anchors":     strings.Replace(small, "  resize:\n", "  crop: &worker\n    lambda:\n  resize:\n    <<: *worker\n", 1),
	} {
		t.Run(name, func(t *testing.T) {
			c, err := config.Parse("sentinel.yaml", []byte(text))
			require.NoError(t, err)
			assert.Equal(t, alert.Auto, c.Mode)
			assert.Equal(t, "+12025550100", c.Operator.Phone)
			assert.Equal(t, 15*time.Minute, c.Components["resize"].Lambda.Timeout.Duration)
			assert.Equal(t, []alert.Action{alert.RestartLambda}, c.Components["resize"].Actions)
		})
	}
}

func TestFreeTextValuesMayComeInAnotherCase(t *testing.T) {
	for written, want := range map[string]config.Brief{
		"{time: 9am, timeZone: utc}":                  {Time: "09:00", TimeZone: "UTC"},
		"{time: 8:45 PM, timeZone: america/new_york}": {Time: "20:45", TimeZone: "America/New_York"},
		"{time: 8:45, timeZone: US/Eastern}":          {Time: "08:45", TimeZone: "US/Eastern"},
	} {
		c, err := config.Parse("sentinel.yaml", []byte(strings.Replace(small, "name: shop", "name: Shop\nmodel: {id: None}\nbrief: "+written, 1)))
		require.NoError(t, err)
		assert.Equal(t, want, c.Brief)
		assert.Equal(t, "shop-sentinel-alerts", c.Tables.Alerts)
		assert.Equal(t, config.NoModel, c.Model.ID)
	}
}

func TestProblemsNameTheirLineAndKey(t *testing.T) {
	for _, each := range []struct{ old, new, want string }{
		{"timeout:", "timout:", `sentinel.yaml:8: components.resize.lambda.timout: unknown key; did you mean "timeout"?`},
		{"15m", "15", `sentinel.yaml:8: components.resize.lambda.timeout: "15" is not a length of time`},
		{"15m", "2h", `sentinel.yaml:8: components.resize.lambda.timeout: must be at most 28 minutes`},
		{"mode: auto", "mode: autto", `sentinel.yaml:2: mode: unknown value "autto"; did you mean auto?`},
		{"mode: auto", "mode: auto\ntables: {alerts: jobs}\nhost: {jobs: {table: jobs}}", `tables.alerts: is also one of the host's tables`},
		{"mode: auto\n", "", `sentinel.yaml:1: mode: is required`},
		{"RESTART_LAMBDA", "RELAUNCH_EC2", `sentinel.yaml:9: components.resize.actions.0: RELAUNCH_EC2 does not apply to a lambda component`},
		{"RESTART_LAMBDA]", "RESTART_LAMBDA]\n    unsafeToRepeat: yes", `would repeat a component that is marked unsafeToRepeat`},
		{"timeout: 15m", "function: shop-sentinel-forwarder", `sentinel.yaml:7: components.resize.lambda: is one of SENTINEL's own functions`},
		{"mode: auto", "mode: auto\nmode: shadow", `sentinel.yaml:3: mapping key "mode" already defined`},
		{"mode: auto", "mode: auto\nmodes:\n  EC2_HANG:", `sentinel.yaml:4: modes.EC2_HANG: needs a value`},
		{"mode: auto", "mode: auto\nlimits: {textsPerHour: 0}", `sentinel.yaml:3: limits.textsPerHour: "0" is not a whole number above zero`},
		{"mode: auto", "mode: auto\nmodel: {dailyBudget: '1,50'}", `model.dailyBudget: "1,50" is not a number`},
		{"mode: auto", "mode: auto\n---\nmode: auto", `sentinel.yaml:4: a second YAML document`},
		{"mode: auto", "mode: " + strings.Repeat("[", 5000), `nested deeper than the limit`},
		{"mode: auto", "mode:\n" + strings.Repeat("- ", 5000), `sentinel.yaml:3: values are indented or nested deeper than the limit`},
		{"mode: auto", strings.Repeat("k:\n", 10_001), `more keys and list items than the limit of 10000`},
		{"mode: auto", "mode:\n" + strings.Repeat("-\n", 200_000), `more keys and list items than the limit`},
		{"mode: auto", strings.Repeat("k", 257) + ": 1", `sentinel.yaml:2: a key is longer than the limit`},
		{"LAMBDA]\n", "LAMBDA]\n---\n---\nmode: shadow", `sentinel.yaml:12: a second YAML document`},
		{"mode: auto", "mode: auto\nmodes: {EC2_HANG: auto, ec2-hang: shadow}", `modes.ec2-hang: is the same key as "EC2_HANG"`},
		{"mode: auto", "mode: auto\nhost: {jobs: {table: jobs, complete: “done”}}", `host.jobs.complete: YAML takes curly quotes`},
		{"mode: auto", "mode: auto\nhost:\n  jobs:\n    running: queued, started", `sentinel.yaml:5: host.jobs.running: put brackets around a list`},
		{"mode: auto", `mode: auto` + "\n" + `host: {jobs: {table: jobs, keys: {pk: "{tenant}", sk: "{jobId}"}}}`, `host.jobs.keys.0: SENTINEL has no {tenant}`},
		{"  phone", "\tphone", `indent with spaces`},
		{"timeout: 15m", "function: f\n      timeout:15m", `a space follows each key's colon`},
		{"name: shop", "```yaml\nname: shop", "sentinel.yaml:1: '`' is a reserved character; remove"},
		{small, "", `the file is empty`},
	} {
		_, err := config.Parse("sentinel.yaml", []byte(strings.Replace(small, each.old, each.new, 1)))
		assert.ErrorContains(t, err, each.want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(small))
	f.Add(config.RRQ().Source())
	f.Add([]byte("name: &a {<<: *a}\noperator: &b {<<: *b}"))
	f.Add([]byte("%YAML 1.2\n---\nname: !!str |\n  a\n? mode\n: *x\ncomponents: {a: {<<: [&l {lambda: }, *l], actions: }}\n..."))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := config.Parse("fuzz.yaml", text)
		if err != nil {
			require.Contains(t, err.Error(), "fuzz.yaml")
			return
		}
		require.Contains(t, alert.Modes, c.Mode)
		for _, component := range c.Components {
			require.NotEmpty(t, component.Kind())
		}
	})
}
