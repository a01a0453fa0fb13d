// Command joinwatch finds out why an EC2 instance did not become a working Kubernetes node.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/joinwatch/joinwatch/shared/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to stop; a second one kills it.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
