// Command brief is the Lambda function that compiles the morning brief.
package main

import (
	"github.com/rrq-factory/sentinel/pkg/app/brief"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func main() { deploy.Start(brief.New) }
