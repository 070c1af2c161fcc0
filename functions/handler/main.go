// The handler turns observations into alerts, and alerts into a recovery or a text.
package main

import (
	"github.com/rrq-factory/sentinel/pkg/app/handler"
	"github.com/rrq-factory/sentinel/pkg/deploy"
)

func main() { deploy.Start(handler.New) }
