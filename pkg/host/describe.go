package host

// Progress is how a job stands, whatever words its host has for that.
type Progress string

// The ways in which a job can stand.
const (
	Running  Progress = "running"
	Complete Progress = "complete"
	Failed   Progress = "failed"
)

// DescribeJob makes a job that was read from no table, for asking what would be decided about it.
func DescribeJob(id string, progress Progress, step int, stepComplete bool) Job {
	return Job{
		ID: id, Status: string(progress), Step: step, stepComplete: stepComplete,
		running: progress == Running, complete: progress == Complete, failed: progress == Failed,
	}
}
