package heartbeat

import (
	"context"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Above these, for one Interval, the machine is doing more than idling. An
// idle server with the usual daemons stays well below both.
const (
	busyCPUSeconds   = 3
	busyNetworkBytes = 1 << 20
)

const (
	gpuQueryTimeout = 10 * time.Second
	mebibyte        = 1 << 20
)

// Machine says where the instance's activity is read. The whole machine
// counts, because a command may leave its work to a container or a daemon.
type Machine struct {
	// Proc is where the proc file system is mounted.
	Proc string
	// NvidiaSMI is the program that reports on GPUs. It need not exist.
	NvidiaSMI string
}

// ThisMachine reads the machine that the process runs on.
var ThisMachine = Machine{Proc: procfs.DefaultMountPoint, NvidiaSMI: "nvidia-smi"}

// usage is one reading. Its counters run from boot.
type usage struct {
	known        bool
	cpuSeconds   float64
	networkBytes float64
	gpus         []gpu
}

type gpu struct {
	index                 int
	busy                  bool
	usedBytes, totalBytes float64
}

// busySince errs towards yes: a false hang gets a working instance terminated,
// while a missed one is still caught by the component's maxRun.
func (u usage) busySince(last usage) bool {
	return !u.known || !last.known ||
		u.cpuSeconds-last.cpuSeconds >= busyCPUSeconds ||
		u.networkBytes-last.networkBytes >= busyNetworkBytes ||
		slices.ContainsFunc(u.gpus, func(g gpu) bool { return g.busy })
}

func (m Machine) usage(ctx context.Context) usage {
	reading := usage{gpus: m.gpus(ctx)}
	proc, err := procfs.NewFS(m.Proc)
	if err != nil {
		return reading
	}
	stat, statErr := proc.Stat()
	devices, networkErr := proc.NetDev()
	delete(devices, "lo")
	traffic, cpu := devices.Total(), stat.CPUTotal
	reading.known = statErr == nil && networkErr == nil
	// Waiting on a disk counts: a first read of a volume made from a snapshot is slow and uses no CPU.
	reading.cpuSeconds = cpu.User + cpu.Nice + cpu.System + cpu.Iowait
	reading.networkBytes = float64(traffic.RxBytes + traffic.TxBytes)
	return reading
}

func (m Machine) gpus(ctx context.Context) []gpu {
	ctx, cancel := context.WithTimeout(ctx, gpuQueryTimeout)
	defer cancel()
	// With one card broken it fails, yet still reports the others.
	report, _ := exec.CommandContext(ctx, m.NvidiaSMI,
		"--query-gpu=index,memory.used,memory.total,utilization.gpu", "--format=csv,noheader,nounits").Output()
	return parseGPUs(string(report))
}

// parseGPUs reads lines such as "0, 10240, 23028, 87", and passes over any other.
func parseGPUs(report string) []gpu {
	var gpus []gpu
	for line := range strings.Lines(report) {
		fields := strings.Split(line, ",")
		if len(fields) != 4 {
			continue
		}
		index, used, total, load := wholeNumber(fields[0]), wholeNumber(fields[1]), wholeNumber(fields[2]), wholeNumber(fields[3])
		if min(index, used, total) >= 0 {
			gpus = append(gpus, gpu{index: index, busy: load > 0, usedBytes: float64(used) * mebibyte, totalBytes: float64(total) * mebibyte})
		}
	}
	return gpus
}

// wholeNumber is negative for a field such as "[N/A]".
func wholeNumber(field string) int {
	n, err := strconv.Atoi(strings.TrimSpace(field))
	if err != nil {
		return math.MinInt
	}
	return n
}
