package sentinel_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rrq-factory/sentinel"
	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
	"github.com/rrq-factory/sentinel/pkg/config/deployable"
	"github.com/rrq-factory/sentinel/pkg/discover"
)

var update = flag.Bool("update", false, "write "+sentinel.SchemaFile)

func enum[T ~string](values []T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

func byAlertType(values *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", PropertyNames: enum(alert.Types), AdditionalProperties: values}
}

// spelling describes the types that the parser reads in a way of its own.
func spelling(t reflect.Type) *jsonschema.Schema {
	switch reflect.Zero(t).Interface().(type) {
	case config.Duration:
		return &jsonschema.Schema{Type: "string", Pattern: `^([0-9]+(\.[0-9]+)? *[A-Za-z]+ *)+$`, Examples: []any{"15m", "15 minutes"}}
	case alert.Mode:
		return enum(alert.Modes)
	case alert.Action:
		return enum(alert.Actions)
	case map[alert.Type]alert.Mode:
		return byAlertType(enum(alert.Modes))
	case map[alert.Type]alert.Severity:
		return byAlertType(enum(alert.Severities))
	case int:
		return &jsonschema.Schema{Type: "integer", Minimum: "1"}
	case float64:
		return &jsonschema.Schema{Type: "number", ExclusiveMinimum: "0"}
	}
	return nil
}

func generate(t *testing.T) *jsonschema.Schema {
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: true, FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, Mapper: spelling,
	}
	require.NoError(t, reflector.AddGoComments("github.com/rrq-factory/sentinel", "pkg/config"))
	// A comment opens with the field's Go name, where the file's reader knows its key.
	reflector.LookupComment = func(owner reflect.Type, name string) string {
		if name == "" {
			return ""
		}
		field, _ := owner.FieldByName(name)
		return strings.Replace(reflector.CommentMap[owner.PkgPath()+"."+owner.Name()+"."+name], name, field.Tag.Get("yaml"), 1)
	}
	schema := reflector.Reflect(config.Config{})
	schema.Title, schema.Description = "SENTINEL configuration", "What SENTINEL watches, and how far it may go by itself."

	component := schema.Properties.Value("components").AdditionalProperties
	for _, kind := range config.Kinds {
		component.OneOf = append(component.OneOf, &jsonschema.Schema{Required: []string{string(kind)}})
	}
	eachKey(schema, func(_ string, value *jsonschema.Schema) {
		// A section may be left empty, as one is when all its lines are comments.
		if value.Type == "object" && len(value.Required) == 0 {
			value.Type, value.Extras = "", map[string]any{"type": []string{"object", "null"}}
		}
	})
	return schema
}

func eachKey(schema *jsonschema.Schema, visit func(key string, value *jsonschema.Schema)) {
	if schema == nil {
		return
	}
	eachKey(schema.Items, visit)
	eachKey(schema.AdditionalProperties, visit)
	if schema.Properties != nil {
		for key, value := range schema.Properties.FromOldest() {
			visit(key, value)
			eachKey(value, visit)
		}
	}
}

func TestSchemaIsCurrent(t *testing.T) {
	generated, err := json.MarshalIndent(generate(t), "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(sentinel.SchemaFile, append(generated, '\n'), 0o644))
		return
	}
	assert.JSONEq(t, string(generated), string(sentinel.Schema), "run `go generate .`")
}

func TestEveryKeyIsDescribedAndInTheReference(t *testing.T) {
	reference, err := os.ReadFile("docs/configuration.md")
	require.NoError(t, err)
	eachKey(generate(t), func(key string, value *jsonschema.Schema) {
		assert.True(t, strings.HasPrefix(value.Description, key+" "), "the field of key %s needs a comment", key)
		assert.True(t, bytes.Contains(reference, []byte(key+"`")), "docs/configuration.md leaves out %s", key)
	})
}

func validate(t *testing.T, text []byte) error {
	compiler := validator.NewCompiler()
	schema, err := validator.UnmarshalJSON(bytes.NewReader(sentinel.Schema))
	require.NoError(t, err)
	require.NoError(t, compiler.AddResource(sentinel.SchemaFile, schema))
	asJSON, err := yaml.YAMLToJSON(text)
	require.NoError(t, err)
	document, err := validator.UnmarshalJSON(bytes.NewReader(asJSON))
	require.NoError(t, err)
	return compiler.MustCompile(sentinel.SchemaFile).Validate(document)
}

func TestEveryShippedConfigurationFitsTheSchemaAndCanBeDeployed(t *testing.T) {
	found := discover.Inventory{
		Functions: []discover.Function{{Name: "007", LogGroup: "/a", Timeout: time.Second}, {Name: "rrq-av-sync", LogGroup: "/b", Timeout: 90 * time.Second}},
		Tables:    []string{"true"},
	}
	fresh, err := discover.Fresh("shop", found)
	require.NoError(t, err)
	fitted, err := discover.FromProfile(config.RRQ(), "rrq", found)
	require.NoError(t, err)
	files := map[string][]byte{"profile": config.RRQ().Source(), "init": fresh.Text, "init --profile": fitted.Text}
	examples, err := filepath.Glob("examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, path := range examples {
		files[path], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	for name, text := range files {
		assert.NoError(t, validate(t, text), name)
		cfg, err := config.Parse(name, text)
		require.NoError(t, err)
		assert.NoError(t, deployable.Check(cfg))
	}
}

func TestSchemaRefusesCommonMistakes(t *testing.T) {
	example, err := os.ReadFile("examples/plain-lambda.yaml")
	require.NoError(t, err)
	for right, wrong := range map[string]string{
		"timeout:": "timout:", "timeout: 1m": "timeout: 60", "mode: auto": "mode: automatic", "name: shop": "",
		"[RESTART_LAMBDA]": "[REBOOT]", "    lambda:": "    table: {name: orders}\n    lambda:", "operator:": "modes: {OOPS: auto}\noperator:",
	} {
		assert.Error(t, validate(t, bytes.Replace(example, []byte(right), []byte(wrong), 1)), wrong)
	}
}
