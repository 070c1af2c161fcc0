package fleet

import (
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/config"
)

// State is where an instance stands in its life, in EC2's words.
type State string

// The states.
const (
	Pending      State = "pending"
	Running      State = "running"
	Stopping     State = "stopping"
	Stopped      State = "stopped"
	ShuttingDown State = "shutting-down"
	Terminated   State = "terminated"
)

// Instance is an EC2 instance as the configuration sees it.
type Instance struct {
	ID string
	// Component is empty for someone else's instance.
	Component string
	// JobID is empty if the job's tag is missing or holds no usable id.
	JobID      string
	State      State
	LaunchedAt time.Time
	// EndReason is EC2's code for why it is ending or has ended, such as Server.InternalError.
	EndReason string
	// EndedAt is zero where EC2 does not say.
	EndedAt time.Time
}

// ReasonReclaimed is the EndReason of a Spot instance that EC2 took back.
const ReasonReclaimed = "Server.SpotInstanceTermination"

// Alive reports whether the instance is starting or running.
func (i Instance) Alive() bool { return i.State == Pending || i.State == Running }

// Ending reports whether the instance is shutting down or stopping, and so may still be at work.
func (i Instance) Ending() bool { return i.State == ShuttingDown || i.State == Stopping }

// Gone reports whether nothing runs on the instance any more.
func (i Instance) Gone() bool { return i.State == Terminated || i.State == Stopped }

// Reclaimed reports whether EC2 took the instance's Spot capacity back.
func (i Instance) Reclaimed() bool { return strings.HasPrefix(i.EndReason, "Server.SpotInstance") }

// Lost reports whether EC2 ended the instance, as opposed to its owner or the instance itself.
func (i Instance) Lost() bool {
	return strings.HasPrefix(i.EndReason, "Server.") || failedLaunches[i.EndReason]
}

// failedLaunches are the reasons that EC2 files under the client although nobody asked for the end.
var failedLaunches = map[string]bool{
	"Client.InternalError": true, "Client.InvalidSnapshot.NotFound": true,
	"Client.VolumeLimitExceeded": true, "Client.InvalidKMSKey.InvalidState": true,
}

// ShutItselfDown reports whether the instance's own system ordered the end, as a finished script does.
func (i Instance) ShutItselfDown() bool { return i.EndReason == "Client.InstanceInitiatedShutdown" }

// transitionTime finds the time in a text such as "User initiated (2027-01-02 03:04:05 GMT)".
var transitionTime = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)

func (f *Fleet) interpret(described types.Instance) Instance {
	instance := Instance{ID: aws.ToString(described.InstanceId), LaunchedAt: aws.ToTime(described.LaunchTime)}
	if described.State != nil {
		instance.State = State(described.State.Name)
	}
	if !instance.Alive() {
		if described.StateReason != nil {
			instance.EndReason = aws.ToString(described.StateReason.Code)
		}
		instance.EndedAt, _ = time.Parse(time.DateTime, transitionTime.FindString(aws.ToString(described.StateTransitionReason)))
	}
	tags := tagsOf(described)
	if component, found := f.componentOf(tags); found {
		instance.Component = component.Name
		if jobID := tags[component.EC2.JobTag]; alert.ValidID(jobID) {
			instance.JobID = jobID
		}
	}
	return instance
}

// componentOf picks, of the components whose tags are all present, the one that asks for most.
func (f *Fleet) componentOf(tags map[string]string) (best config.Component, found bool) {
	for _, component := range f.components {
		matches := len(component.EC2.Tags) > 0
		for key, wanted := range component.EC2.Tags {
			value, present := tags[key]
			matches = matches && present && value == wanted
		}
		if matches && (!found || len(component.EC2.Tags) > len(best.EC2.Tags)) {
			best, found = component, true
		}
	}
	return best, found
}

func tagsOf(described types.Instance) map[string]string {
	tags := make(map[string]string, len(described.Tags))
	for _, tag := range described.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// handover is how long an instance may work on beside its replacement, as it does after a Spot warning.
const handover = 5 * time.Minute

// Replaces reports whether the instance has taken over an older one's job, given when
// that one last made progress. Two that worked side by side are both needed.
func (i Instance) Replaces(old Instance, oldProgress time.Time) bool {
	return i.JobID != "" && i.JobID == old.JobID && i.Component == old.Component && i.ID != old.ID &&
		i.LaunchedAt.After(old.LaunchedAt) && oldProgress.Before(i.LaunchedAt.Add(handover))
}
