// Command forwarder is the Lambda function that ships workers' logs and detects their failures.
package main

import (
	"github.com/rrq-factory/sentinel/pkg/app/forwarder"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func main() { deploy.Start(forwarder.New) }
