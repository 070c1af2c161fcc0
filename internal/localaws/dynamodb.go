package localaws

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	dynamoTarget  = "DynamoDB_20120810."
	tokenLifetime = 10 * time.Minute
)

type dynamoState struct {
	// kumo would delete expired items by the real clock, so it is never told of a time to live.
	// Items outlast their expiry here, as they may for days on DynamoDB.
	expiryAttribute map[string]string

	transacting sync.Mutex // guards the tokens, which kumo ignores
	tokens      map[string]transaction
	tokenOrder  []string
}

type transaction struct {
	at     time.Time
	digest [sha256.Size]byte
}

var transactActions = map[string]string{
	"Put": "PutItem", "Update": "UpdateItem", "Delete": "DeleteItem", "Get": "GetItem", "ConditionCheck": "ConditionCheckItem",
}

func (c *Cloud) routeDynamoDB(r *request) action {
	in, err := r.readDocument()
	if err != nil {
		return r.malformed(err)
	}
	operation, table := r.call.Operation, tableName(in.text("TableName"))
	c.qualifyTables(r, in)
	separatePlaceholders(in)
	forward := func() reply { return c.kumo.strip(callKumoJSON(dynamoTarget+operation, in)) }

	switch operation {
	case "ListTables":
		r.needs(operation, NoARN)
		return func() reply { return jsonReply(object{"TableNames": c.kumo.names(DynamoDB)}) }
	case "CreateTable":
		return func() reply {
			out := forward()
			if out.ok() {
				c.kumo.own(DynamoDB, table, func() { callKumoJSON(dynamoTarget+"DeleteTable", object{"TableName": c.kumo.qualify(table)}) })
			}
			return out
		}
	case "DeleteTable":
		return func() reply {
			c.kumo.disown(DynamoDB, table)
			return forward()
		}
	case "UpdateTimeToLive", "DescribeTimeToLive":
		return func() reply { return c.timeToLive(table, in) }
	case "Query", "Scan":
		return func() reply {
			keepIndexSparse(operation, in)
			return forward()
		}
	case "TransactWriteItems":
		return func() reply { return completeReasons(c.transactOnce(r, in.text("ClientRequestToken"), forward)) }
	default:
		return forward
	}
}

// tableName accepts a table's name or its ARN.
func tableName(nameOrARN string) string { return nameOrARN[strings.LastIndex(nameOrARN, "/")+1:] }

// qualifyTables moves every table that a request names into the namespace, noting what each needs.
func (c *Cloud) qualifyTables(r *request, in document) {
	qualify := func(action, table, index string) string {
		resource := "table/" + tableName(table)
		if index != "" {
			resource += "/index/" + index
		}
		r.needs(action, arn("dynamodb", resource))
		return c.kumo.qualify(tableName(table))
	}
	if table := in.text("TableName"); table != "" {
		in.set("TableName", qualify(r.call.Operation, table, in.text("IndexName")))
	}
	if items := field[[]map[string]document](in, "TransactItems"); items != nil {
		for _, item := range items {
			for kind, step := range item {
				if step != nil {
					separatePlaceholders(step)
					step.set("TableName", qualify(transactActions[kind], step.text("TableName"), ""))
				}
			}
		}
		in.set("TransactItems", items)
	}
	if batches := field[document](in, "RequestItems"); batches != nil {
		qualified := document{}
		for _, table := range slices.Sorted(maps.Keys(batches)) {
			qualified[qualify(r.call.Operation, table, "")] = batches[table]
		}
		in.set("RequestItems", qualified)
	}
}

func (c *Cloud) timeToLive(table string, in document) reply {
	if out := callKumoJSON(dynamoTarget+"DescribeTimeToLive", in); !out.ok() {
		return c.kumo.strip(out)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if setting := field[document](in, "TimeToLiveSpecification"); setting != nil {
		delete(c.dynamo.expiryAttribute, table)
		if field[bool](setting, "Enabled") {
			put(&c.dynamo.expiryAttribute, table, setting.text("AttributeName"))
		}
		return jsonReply(object{"TimeToLiveSpecification": setting})
	}
	description := object{"TimeToLiveStatus": "DISABLED"}
	if attribute, enabled := c.dynamo.expiryAttribute[table]; enabled {
		description = object{"TimeToLiveStatus": "ENABLED", "AttributeName": attribute}
	}
	return jsonReply(object{"TimeToLiveDescription": description})
}

// transactOnce lets the SDK's retry of a transaction whose reply was lost succeed without effect.
func (c *Cloud) transactOnce(r *request, token string, transact action) reply {
	if token == "" {
		return transact()
	}
	d := &c.dynamo
	d.transacting.Lock()
	defer d.transacting.Unlock()
	for len(d.tokenOrder) > 0 && c.clock.Since(d.tokens[d.tokenOrder[0]].at) > tokenLifetime {
		delete(d.tokens, d.tokenOrder[0])
		d.tokenOrder = d.tokenOrder[1:]
	}
	digest := sha256.Sum256(r.body)
	if earlier, seen := d.tokens[token]; seen {
		if earlier.digest != digest {
			return r.fail(http.StatusBadRequest, "IdempotentParameterMismatchException", "the token was used for another transaction")
		}
		return jsonReply(object{})
	}
	out := transact()
	if out.ok() {
		put(&d.tokens, token, transaction{at: c.clock.Now(), digest: digest})
		d.tokenOrder = append(d.tokenOrder, token)
	}
	return out
}

// completeReasons gives the code None, which kumo omits, to the items that cancelled nothing.
func completeReasons(out reply) reply {
	answer := out.document()
	reasons := field[[]map[string]string](answer, "CancellationReasons")
	if reasons == nil {
		return out
	}
	for i := range reasons {
		put(&reasons[i], "Code", cmp.Or(reasons[i]["Code"], "None"))
	}
	answer.set("CancellationReasons", reasons)
	out.body = encoded(json.Marshal(answer))
	return out
}
