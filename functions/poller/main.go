// The poller runs SENTINEL's checks every two minutes, and at once on an EC2 event.
package main

import (
	"github.com/rrq-factory/sentinel/pkg/app/poller"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func main() { deploy.Start(poller.New) }
