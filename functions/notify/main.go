// Command notify is the Lambda function that sends alerts.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/joinwatch/joinwatch/shared/notify"
)

func main() {
	handler, err := notify.FromEnvironment(context.Background())
	if err != nil {
		log.Fatalf("cannot start: %v", err)
	}
	lambda.Start(handler.Handle)
}
