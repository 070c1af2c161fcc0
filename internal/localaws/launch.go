package localaws

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"path"
	"strings"
)

const maxClientToken = 64

// launch is what a client token stands for.
type launch struct {
	parameters string
	instances  []*Instance
}

func (c *Cloud) runInstances(r *request) reply {
	template := requestedInstance(r.form)
	if code, message := launchProblem(template); code != "" {
		return r.fail(http.StatusBadRequest, code, message)
	}
	earlier, repeated := c.ec2.launches[template.ClientToken]
	if repeated && earlier.parameters != r.form.Encode() {
		return r.fail(http.StatusBadRequest, "IdempotentParameterMismatch", "The client token was used with other parameters")
	}
	if repeated {
		return r.ec2Result(elements("instancesSet", earlier.instances, (*Instance).render))
	}
	started := launch{parameters: r.form.Encode()}
	for range max(number(r.form.Get("MaxCount")), 1) {
		started.instances = append(started.instances, c.addInstance(template))
	}
	if template.ClientToken != "" {
		put(&c.ec2.launches, template.ClientToken, started)
	}
	return r.ec2Result(elements("instancesSet", started.instances, func(i *Instance) markup {
		booting := *i
		booting.State = "pending"
		return booting.render()
	}))
}

func requestedInstance(form url.Values) Instance {
	userData, _ := base64.StdEncoding.DecodeString(form.Get("UserData")) // Checked by launchProblem.
	i := Instance{
		ImageID:        form.Get("ImageId"),
		Type:           form.Get("InstanceType"),
		KeyName:        form.Get("KeyName"),
		Spot:           form.Get("InstanceMarketOptions.MarketType") == "spot",
		UserData:       string(userData),
		ProfileARN:     form.Get("IamInstanceProfile.Arn"),
		SubnetID:       cmp.Or(form.Get("SubnetId"), form.Get("NetworkInterface.1.SubnetId")),
		SecurityGroups: append(list(form, "SecurityGroupId"), list(form, "NetworkInterface.1.SecurityGroupId")...),
		PublicIP:       form.Get("NetworkInterface.1.AssociatePublicIpAddress") == "true",
		ClientToken:    form.Get("ClientToken"),
		LaunchTemplate: LaunchTemplate{
			ID:      form.Get("LaunchTemplate.LaunchTemplateId"),
			Name:    form.Get("LaunchTemplate.LaunchTemplateName"),
			Version: form.Get("LaunchTemplate.Version"),
		},
		Request: form,
	}
	if name := form.Get("IamInstanceProfile.Name"); name != "" {
		i.ProfileARN = "arn:aws:iam::" + Account + ":instance-profile/" + name
	}
	for _, specification := range structures(form, "TagSpecification") {
		if specification.Get("ResourceType") == "instance" {
			for _, tag := range structures(specification, "Tag") {
				put(&i.Tags, tag.Get("Key"), tag.Get("Value"))
			}
		}
	}
	for _, device := range structures(form, "BlockDeviceMapping") {
		i.Volumes = append(i.Volumes, Volume{
			Device:     device.Get("DeviceName"),
			SizeGiB:    number(device.Get("Ebs.VolumeSize")),
			Type:       device.Get("Ebs.VolumeType"),
			IOPS:       number(device.Get("Ebs.Iops")),
			Throughput: number(device.Get("Ebs.Throughput")),
			Encrypted:  device.Get("Ebs.Encrypted") == "true",
			Keep:       device.Get("Ebs.DeleteOnTermination") == "false",
		})
	}
	return i
}

// launchProblem finds the mistakes that are easy to make when copying one instance to launch another.
func launchProblem(i Instance) (code, message string) {
	form := i.Request
	if _, err := base64.StdEncoding.DecodeString(form.Get("UserData")); err != nil {
		return "InvalidParameterValue", "Invalid BASE64 encoding of user data"
	}
	for key := range i.Tags {
		if strings.HasPrefix(key, "aws:") {
			return "InvalidParameterValue", "Tag keys starting with 'aws:' are reserved for internal use"
		}
	}
	for _, v := range i.Volumes {
		if v.Type == "gp2" && v.IOPS+v.Throughput > 0 {
			return "InvalidParameterCombination", "The parameters iops and throughput are not supported for gp2 volumes"
		}
	}
	switch {
	case i.ImageID == "" && i.LaunchTemplate == LaunchTemplate{}:
		return "MissingParameter", "The request must contain the parameter ImageId"
	case len(i.ClientToken) > maxClientToken:
		return "InvalidParameterValue", "The client token is longer than 64 characters"
	case structures(form, "NetworkInterface") != nil && (form.Has("SubnetId") || form.Has("SecurityGroupId.1")):
		return "InvalidParameterCombination", "Network interfaces and an instance-level subnet or security groups may not be specified on the same request"
	default:
		return "", ""
	}
}

// needsToLaunch takes a profile's role to be named as the profile is, and a template's id as lt-NAME.
func (r *request) needsToLaunch() {
	i := requestedInstance(r.form)
	uses := func(kind, id string) {
		if id != "" {
			r.needs("RunInstances", arn("ec2", kind+"/"+id))
		}
	}
	for _, created := range []string{"instance", "volume", "network-interface"} {
		uses(created, "*")
	}
	uses("subnet", i.SubnetID)
	uses("key-pair", i.KeyName)
	for _, group := range i.SecurityGroups {
		uses("security-group", group)
	}
	if t := i.LaunchTemplate; t != (LaunchTemplate{}) {
		uses("launch-template", cmp.Or(t.ID, "lt-"+t.Name))
	}
	if i.ImageID != "" {
		r.needs("RunInstances", "arn:aws:ec2:"+Region+"::image/"+i.ImageID)
	}
	for _, specification := range structures(r.form, "TagSpecification") {
		r.needs("CreateTags", arn("ec2", specification.Get("ResourceType")+"/*"))
	}
	if i.ProfileARN != "" {
		r.call.Needs = append(r.call.Needs, Permission{"iam:PassRole", "arn:aws:iam::" + Account + ":role/" + path.Base(i.ProfileARN)})
	}
}
