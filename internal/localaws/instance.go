package localaws

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"
)

// Instance is an EC2 instance. As on AWS, DescribeInstances shows a terminated one without its
// subnet, security groups, profile and volumes; [Cloud.Instances] still has them.
type Instance struct {
	ID             string    // default: a new one
	State          string    // default "running"
	StateReason    string    // a code such as Server.SpotInstanceTermination
	LaunchedAt     time.Time // default now
	ImageID        string
	Type           string
	KeyName        string
	Spot           bool
	Tags           map[string]string
	UserData       string // not encoded
	ProfileARN     string
	SubnetID       string
	SecurityGroups []string // ids
	PublicIP       bool
	Volumes        []Volume
	ClientToken    string
	LaunchTemplate LaunchTemplate
	// Request holds every parameter of the RunInstances call that made the instance, if one did,
	// under names such as InstanceMarketOptions.SpotOptions.SpotInstanceType.
	Request url.Values
}

// LaunchTemplate names a template. Any name is accepted, and contributes no settings.
type LaunchTemplate struct{ ID, Name, Version string }

// Volume is an EBS volume attached to an instance. The first is the root device.
type Volume struct {
	ID         string // default: a new one
	Device     string // such as /dev/xvda
	SizeGiB    int
	Type       string // default gp3
	IOPS       int
	Throughput int
	Encrypted  bool
	Keep       bool // DeleteOnTermination is false
}

type ec2State struct {
	instances        []*Instance
	launches         map[string]launch // by client token
	holdTerminations bool
}

const (
	stateRunning      = "running"
	stateShuttingDown = "shutting-down"
	stateTerminated   = "terminated"
)

var stateCodes = map[string]int{
	"pending": 0, stateRunning: 16, stateShuttingDown: 32, stateTerminated: 48, "stopping": 64, "stopped": 80,
}

// AddInstance adds an instance and returns its id.
func (c *Cloud) AddInstance(instance Instance) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addInstance(instance).ID
}

func (c *Cloud) addInstance(instance Instance) *Instance {
	i := instance.clone()
	i.ID = cmp.Or(i.ID, fmt.Sprintf("i-%017x", c.serial.Add(1)))
	i.State = cmp.Or(i.State, stateRunning)
	i.LaunchedAt = cmp.Or(i.LaunchedAt, c.clock.Now())
	for n := range i.Volumes {
		v := &i.Volumes[n]
		v.ID, v.Type = cmp.Or(v.ID, fmt.Sprintf("vol-%017x", c.serial.Add(1))), cmp.Or(v.Type, "gp3")
	}
	if t := i.LaunchTemplate; t != (LaunchTemplate{}) {
		put(&i.Tags, "aws:ec2launchtemplate:id", cmp.Or(t.ID, "lt-"+t.Name))
		put(&i.Tags, "aws:ec2launchtemplate:version", cmp.Or(t.Version, "1"))
	}
	c.ec2.instances = append(c.ec2.instances, &i)
	return &i
}

// Instances returns every instance, terminated ones included, oldest first.
func (c *Cloud) Instances() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	instances := make([]Instance, len(c.ec2.instances))
	for n, i := range c.ec2.instances {
		instances[n] = i.clone()
	}
	return instances
}

// SetInstanceState moves an instance to a state such as "terminated". It panics on an unknown id.
func (c *Cloud) SetInstanceState(id, state string) {
	c.changeInstance(id, func(i *Instance) { i.State = state })
}

// ReclaimSpot terminates an instance as EC2 does when it takes Spot capacity back.
// It panics on an unknown id.
func (c *Cloud) ReclaimSpot(id string) {
	c.changeInstance(id, func(i *Instance) {
		i.Spot, i.State, i.StateReason = true, stateTerminated, "Server.SpotInstanceTermination"
	})
}

// RemoveInstance makes an instance vanish, as EC2 does about an hour after its termination.
func (c *Cloud) RemoveInstance(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ec2.instances = slices.DeleteFunc(c.ec2.instances, func(i *Instance) bool { return i.ID == id })
}

// HoldTerminations makes TerminateInstances leave instances shutting-down, until
// [Cloud.SetInstanceState] moves them on. By default they are terminated at once.
func (c *Cloud) HoldTerminations(hold bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ec2.holdTerminations = hold
}

func (c *Cloud) changeInstance(id string, change func(*Instance)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.instance(id)
	if i == nil {
		panic("localaws: no instance " + id)
	}
	change(i)
}

func (c *Cloud) instance(id string) *Instance {
	if n := slices.IndexFunc(c.ec2.instances, func(i *Instance) bool { return i.ID == id }); n >= 0 {
		return c.ec2.instances[n]
	}
	return nil
}

func (i Instance) clone() Instance {
	i.Tags, i.Volumes, i.SecurityGroups = maps.Clone(i.Tags), slices.Clone(i.Volumes), slices.Clone(i.SecurityGroups)
	return i
}

// when leaves out the fields that EC2 omits rather than sends empty.
func when(present bool, fields ...markup) markup {
	if !present {
		return ""
	}
	return join(fields)
}

func stateElement(name, state string) markup {
	return element(name, leaf("code", stateCodes[state]), leaf("name", state))
}

func (i Instance) render() markup {
	return element("item",
		leaf("instanceId", i.ID), stateElement("instanceState", i.State),
		leaf("imageId", i.ImageID), leaf("instanceType", i.Type), leaf("clientToken", i.ClientToken),
		leaf("launchTime", i.LaunchedAt.UTC().Format(time.RFC3339)),
		element("placement", leaf("availabilityZone", Region+"a")),
		when(i.KeyName != "", leaf("keyName", i.KeyName)),
		when(i.Spot, leaf("instanceLifecycle", "spot")),
		when(i.Spot, leaf("spotInstanceRequestId", "sir-"+i.ID)),
		when(i.StateReason != "", element("stateReason", leaf("code", i.StateReason), leaf("message", i.StateReason))),
		elements("tagSet", slices.Sorted(maps.Keys(i.Tags)), func(key string) markup {
			return element("item", leaf("key", key), leaf("value", i.Tags[key]))
		}),
		i.renderRootDevice(),
		when(i.State != stateTerminated, i.renderAttachments()),
	)
}

func (i Instance) renderRootDevice() markup {
	if len(i.Volumes) == 0 {
		return ""
	}
	return leaf("rootDeviceType", "ebs") + leaf("rootDeviceName", i.Volumes[0].Device)
}

func (i Instance) renderAttachments() markup {
	const documentationAddress = "203.0.113.10"
	network := when(i.SubnetID != "", leaf("subnetId", i.SubnetID)) +
		elements("groupSet", i.SecurityGroups, func(id string) markup { return element("item", leaf("groupId", id)) })
	return network +
		when(i.PublicIP, leaf("ipAddress", documentationAddress)) +
		when(i.ProfileARN != "", element("iamInstanceProfile", leaf("arn", i.ProfileARN))) +
		when(i.SubnetID != "", element("networkInterfaceSet", element("item",
			network, element("attachment", leaf("deviceIndex", 0)),
			when(i.PublicIP, element("association", leaf("publicIp", documentationAddress), leaf("ipOwnerId", "amazon"))),
		))) +
		elements("blockDeviceMapping", i.Volumes, func(v Volume) markup {
			return element("item", leaf("deviceName", v.Device), element("ebs", leaf("volumeId", v.ID), leaf("deleteOnTermination", !v.Keep)))
		})
}

func (v Volume) render(instanceID string) markup {
	return element("item",
		leaf("volumeId", v.ID), leaf("size", v.SizeGiB), leaf("volumeType", v.Type), leaf("encrypted", v.Encrypted),
		when(v.IOPS > 0, leaf("iops", v.IOPS)), when(v.Throughput > 0, leaf("throughput", v.Throughput)),
		element("attachmentSet", element("item",
			leaf("volumeId", v.ID), leaf("instanceId", instanceID), leaf("device", v.Device), leaf("deleteOnTermination", !v.Keep),
		)),
	)
}
