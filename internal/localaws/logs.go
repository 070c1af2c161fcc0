package localaws

import (
	"maps"
	"slices"
	"strings"
)

// LogGroup is a CloudWatch log group. It holds no events, and adding a function creates none.
type LogGroup struct {
	Name    string
	Filters []SubscriptionFilter
}

// SubscriptionFilter is listed by DescribeSubscriptionFilters.
type SubscriptionFilter struct {
	Name           string `json:"filterName"`
	DestinationARN string `json:"destinationArn"`
}

// AddLogGroup adds a log group, or replaces the one of the same name.
func (c *Cloud) AddLogGroup(group LogGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(&c.logGroups, group.Name, group)
}

const logGroupsPerPage = 50

func (c *Cloud) routeLogs(r *request) action {
	in, err := r.readDocument()
	if err != nil {
		return r.malformed(err)
	}
	switch r.call.Operation {
	case "DescribeLogGroups":
		r.needs(r.call.Operation, NoARN)
		return func() reply { return c.describeLogGroups(in) }
	case "DescribeSubscriptionFilters":
		name := in.text("logGroupName")
		r.needs(r.call.Operation, arn("logs", "log-group:"+name+":*"))
		return func() reply {
			c.mu.Lock()
			defer c.mu.Unlock()
			group, found := c.logGroups[name]
			if !found {
				return r.refuse("ResourceNotFoundException", "The specified log group does not exist.")()
			}
			return jsonReply(object{"subscriptionFilters": group.Filters})
		}
	default:
		return r.unsupported()
	}
}

func (c *Cloud) describeLogGroups(in document) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	var groups []object
	for _, name := range slices.Sorted(maps.Keys(c.logGroups)) {
		if strings.HasPrefix(name, in.text("logGroupNamePrefix")) && strings.Contains(name, in.text("logGroupNamePattern")) {
			groupARN := arn("logs", "log-group:"+name)
			groups = append(groups, object{"logGroupName": name, "logGroupArn": groupARN, "arn": groupARN + ":*"})
		}
	}
	groups, next := page(groups, in.text("nextToken"), c.pageLimit(field[int](in, "limit"), logGroupsPerPage))
	return jsonReply(object{"logGroups": groups, "nextToken": optional(next)})
}
