package localaws

import (
	"fmt"
	"regexp"
	"strings"
)

var namePlaceholder = regexp.MustCompile(`#\w+`)

// separatePlaceholders renames placeholders so that none begins another. kumo substitutes them as
// plain text in random order, which turns #10 into the name of #1 followed by a zero.
func separatePlaceholders(in document) {
	names := field[map[string]string](in, "ExpressionAttributeNames")
	if len(names) < 2 {
		return
	}
	renamed, newNames := map[string]string{}, map[string]string{}
	for placeholder, name := range names {
		renamed[placeholder] = fmt.Sprintf("#n%d_", len(newNames))
		newNames[renamed[placeholder]] = name
	}
	in.set("ExpressionAttributeNames", newNames)
	for key := range in {
		if strings.HasSuffix(key, "Expression") {
			in.set(key, namePlaceholder.ReplaceAllStringFunc(in.text(key), func(placeholder string) string {
				if newName, defined := renamed[placeholder]; defined {
					return newName
				}
				return placeholder
			}))
		}
	}
}

// keepIndexSparse leaves out the items that lack one of an index's keys, which kumo would return.
func keepIndexSparse(operation string, in document) {
	name := in.text("IndexName")
	if name == "" {
		return
	}
	type index struct {
		IndexName string
		KeySchema []struct{ AttributeName string }
	}
	described := callKumoJSON(dynamoTarget+"DescribeTable", object{"TableName": in.text("TableName")})
	table := field[struct{ GlobalSecondaryIndexes, LocalSecondaryIndexes []index }](described.document(), "Table")

	key, conditions := "KeyConditionExpression", []string{in.text("KeyConditionExpression")}
	if operation == "Scan" {
		key, conditions = "FilterExpression", nil
		if filter := in.text(key); filter != "" {
			conditions = []string{"(" + filter + ")"}
		}
	}
	for _, candidate := range append(table.GlobalSecondaryIndexes, table.LocalSecondaryIndexes...) {
		if candidate.IndexName == name {
			for _, part := range candidate.KeySchema {
				conditions = append(conditions, "attribute_exists("+part.AttributeName+")")
			}
		}
	}
	in.set(key, strings.Join(conditions, " AND "))
}
