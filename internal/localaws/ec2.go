package localaws

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const instancesPerPage = 1000

func ec2Error(status int, code, message string) reply {
	return xmlReply(element("Response", element("Errors", errorElement(code, message)))).withStatus(status)
}

func (r *request) ec2Result(fields ...markup) reply {
	return xmlReply(element(r.call.Operation+"Response", fields...))
}

func noSuchInstance(id string) reply {
	return ec2Error(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+id+"' does not exist")
}

func (c *Cloud) routeEC2(r *request) action {
	r.readForm()
	var serve func(*request) reply
	switch operation := r.call.Operation; operation {
	case "RunInstances":
		r.needsToLaunch()
		serve = c.runInstances
	case "TerminateInstances":
		for _, id := range list(r.form, "InstanceId") {
			r.needs(operation, arn("ec2", "instance/"+id))
		}
		serve = c.terminateInstances
	case "DescribeInstanceAttribute":
		r.needs(operation, arn("ec2", "instance/"+r.form.Get("InstanceId")))
		serve = c.describeUserData
	case "DescribeInstances":
		r.needs(operation, NoARN)
		serve = c.describeInstances
	case "DescribeVolumes":
		r.needs(operation, NoARN)
		serve = c.describeVolumes
	case "DescribeSpotInstanceRequests":
		r.needs(operation, NoARN)
		serve = c.describeSpotRequests
	default:
		return r.unsupported()
	}
	return func() reply {
		if r.form.Get("DryRun") == "true" {
			return r.fail(http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return serve(r)
	}
}

// list reads the parameters NAME.1, NAME.2 and so on.
func list(form url.Values, name string) []string {
	var values []string
	for n := 1; form.Has(name + "." + strconv.Itoa(n)); n++ {
		values = append(values, form.Get(name+"."+strconv.Itoa(n)))
	}
	return values
}

// structures reads the parameters NAME.1.FIELD, NAME.2.FIELD and so on.
func structures(form url.Values, name string) []url.Values {
	var members []url.Values
	for n := 1; ; n++ {
		member, prefix := url.Values{}, name+"."+strconv.Itoa(n)+"."
		for key, values := range form {
			if rest, found := strings.CutPrefix(key, prefix); found {
				member[rest] = values
			}
		}
		if len(member) == 0 {
			return members
		}
		members = append(members, member)
	}
}

// filter accepts any of its values, in which * and ? are wildcards.
type filter struct {
	name   string
	values *regexp.Regexp
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// readFilters also returns the name of a filter that is not among those known, if there is one.
func readFilters(form url.Values, known ...string) (filters []filter, unknown string) {
	for _, f := range structures(form, "Filter") {
		name, values := f.Get("Name"), list(f, "Value")
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "tag:") {
			return nil, name
		}
		for n, value := range values {
			values[n] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(value, "?")))
		}
		filters = append(filters, filter{name, regexp.MustCompile("^(?:" + strings.Join(values, "|") + ")$")})
	}
	return filters, ""
}

func passes(filters []filter, facts url.Values) bool {
	return !slices.ContainsFunc(filters, func(f filter) bool { return !slices.ContainsFunc(facts[f.name], f.values.MatchString) })
}

func invalidFilter(name string) reply {
	return ec2Error(http.StatusBadRequest, "InvalidParameterValue", "The filter '"+name+"' is invalid or not served by the embedded AWS")
}

func (c *Cloud) describeInstances(r *request) reply {
	ids := list(r.form, "InstanceId")
	if ids != nil && r.form.Has("MaxResults") {
		return r.fail(http.StatusBadRequest, "InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
	}
	for _, id := range ids {
		if c.instance(id) == nil {
			return noSuchInstance(id)
		}
	}
	filters, unknown := readFilters(r.form, "instance-id", "instance-state-name", "client-token", "tag-key")
	if unknown != "" {
		return invalidFilter(unknown)
	}
	var found []*Instance
	for _, i := range c.ec2.instances {
		facts := url.Values{
			"instance-id": {i.ID}, "instance-state-name": {i.State}, "client-token": {i.ClientToken},
			"tag-key": slices.Collect(maps.Keys(i.Tags)),
		}
		for key, value := range i.Tags {
			facts.Set("tag:"+key, value)
		}
		if (ids == nil || slices.Contains(ids, i.ID)) && passes(filters, facts) {
			found = append(found, i)
		}
	}
	found, next := page(found, r.form.Get("NextToken"), c.pageLimit(number(r.form.Get("MaxResults")), instancesPerPage))
	return r.ec2Result(
		elements("reservationSet", found, func(i *Instance) markup { return element("item", element("instancesSet", i.render())) }),
		when(next != "", leaf("nextToken", next)),
	)
}

func (c *Cloud) describeUserData(r *request) reply {
	if r.form.Get("Attribute") != "userData" {
		return r.unsupported()()
	}
	i := c.instance(r.form.Get("InstanceId"))
	if i == nil {
		return noSuchInstance(r.form.Get("InstanceId"))
	}
	value := leaf("value", base64.StdEncoding.EncodeToString([]byte(i.UserData)))
	return r.ec2Result(leaf("instanceId", i.ID), element("userData", when(i.UserData != "", value)))
}

func (c *Cloud) describeSpotRequests(r *request) reply {
	var found []markup
	for _, i := range c.ec2.instances {
		if slices.Contains(list(r.form, "SpotInstanceRequestId"), "sir-"+i.ID) {
			found = append(found, element("item", leaf("spotInstanceRequestId", "sir-"+i.ID), leaf("type", "one-time")))
		}
	}
	return r.ec2Result(element("spotInstanceRequestSet", found...))
}

func (c *Cloud) describeVolumes(r *request) reply {
	filters, unknown := readFilters(r.form, "volume-id", "attachment.instance-id")
	if unknown != "" {
		return invalidFilter(unknown)
	}
	ids, exists := list(r.form, "VolumeId"), map[string]bool{}
	var found []markup
	for _, i := range c.ec2.instances {
		for _, v := range i.Volumes {
			exists[v.ID] = i.State != stateTerminated
			facts := url.Values{"volume-id": {v.ID}, "attachment.instance-id": {i.ID}}
			if exists[v.ID] && (ids == nil || slices.Contains(ids, v.ID)) && passes(filters, facts) {
				found = append(found, v.render(i.ID))
			}
		}
	}
	for _, id := range ids {
		if !exists[id] {
			return r.fail(http.StatusBadRequest, "InvalidVolume.NotFound", "The volume '"+id+"' does not exist.")
		}
	}
	return r.ec2Result(element("volumeSet", found...))
}

func (c *Cloud) terminateInstances(r *request) reply {
	ids := list(r.form, "InstanceId")
	for _, id := range ids {
		if c.instance(id) == nil {
			return noSuchInstance(id)
		}
	}
	return r.ec2Result(elements("instancesSet", ids, func(id string) markup {
		i := c.instance(id)
		previous, reported := i.State, stateTerminated
		if previous != stateTerminated {
			reported = stateShuttingDown
			i.State, i.StateReason = stateTerminated, "Client.UserInitiatedShutdown"
			if c.ec2.holdTerminations {
				i.State = stateShuttingDown
			}
		}
		return element("item", leaf("instanceId", id), stateElement("previousState", previous), stateElement("currentState", reported))
	}))
}
