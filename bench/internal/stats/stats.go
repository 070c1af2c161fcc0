// Package stats sums up a benchmark's samples.
package stats

import "slices"

// Median is the middle sample, or the greater of the two.
func Median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// Mean is the samples' average.
func Mean(samples []float64) float64 {
	sum := 0.0
	for _, sample := range samples {
		sum += sample
	}
	return sum / float64(len(samples))
}
