// Package sentinel holds the configuration file's JSON Schema, so that the CLI can hand it to editors.
// The library is under pkg/.
package sentinel

import _ "embed"

//go:generate go test -run TestSchemaIsCurrent . -update

// SchemaFile is the name under which the schema is kept, here and beside a user's configuration.
const SchemaFile = "sentinel.schema.json"

// Schema is generated from the types of package config and their comments.
//
//go:embed sentinel.schema.json
var Schema []byte
