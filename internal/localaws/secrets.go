package localaws

import (
	"cmp"
	"slices"
	"strings"
)

const secretsTarget = "secretsmanager."

func (c *Cloud) routeSecrets(r *request) action {
	in, err := r.readDocument()
	if err != nil {
		return r.malformed(err)
	}
	operation := r.call.Operation
	switch operation {
	case "ListSecrets":
		r.needs(operation, NoARN)
		return func() reply {
			found, _ := c.readSecrets("DescribeSecret", c.secretsMatching(in))
			return jsonReply(object{"SecretList": found})
		}
	case "BatchGetSecretValue":
		r.needs(operation, NoARN)
		ids := field[[]string](in, "SecretIdList")
		if ids == nil {
			r.needs("ListSecrets", NoARN)
			ids = c.secretsMatching(in)
		}
		for _, id := range ids {
			r.needs("GetSecretValue", secretARN(id))
		}
		return func() reply {
			found, failed := c.readSecrets("GetSecretValue", ids)
			return jsonReply(object{"SecretValues": found, "Errors": failed})
		}
	}
	id := cmp.Or(in.text("SecretId"), in.text("Name"))
	r.needs(operation, secretARN(id))
	qualified := c.kumo.qualify(id)
	in.set("SecretId", qualified)
	in.set("Name", qualified)
	return func() reply {
		out := callKumoJSON(secretsTarget+operation, in)
		if out.ok() && operation == "CreateSecret" {
			c.kumo.own(SecretsManager, id, func() {
				callKumoJSON(secretsTarget+"DeleteSecret", object{"SecretId": qualified, "ForceDeleteWithoutRecovery": true})
			})
		}
		return c.kumo.strip(out)
	}
}

// secretARN adds a stand-in for the six random characters that a policy must allow for.
func secretARN(id string) string {
	if strings.HasPrefix(id, "arn:") {
		return id
	}
	return arn("secretsmanager", "secret:"+id+"-AbCdEf")
}

// secretsMatching applies a request's filters, each as a set of name prefixes.
func (c *Cloud) secretsMatching(in document) []string {
	names := c.kumo.names(SecretsManager)
	for _, filter := range field[[]struct{ Values []string }](in, "Filters") {
		names = slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(filter.Values, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		})
	}
	return names
}

func (c *Cloud) readSecrets(operation string, ids []string) (found []document, failed []object) {
	for _, id := range ids {
		out := c.kumo.strip(callKumoJSON(secretsTarget+operation, object{"SecretId": c.kumo.qualify(id)}))
		if answer := out.document(); out.ok() {
			found = append(found, answer)
		} else {
			failed = append(failed, object{"SecretId": id, "ErrorCode": answer.text("__type"), "Message": answer.text("message")})
		}
	}
	return found, failed
}
