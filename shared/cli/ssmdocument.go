package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/internal/nodelogs"
	"github.com/joinwatch/joinwatch/shared/config"
	"github.com/joinwatch/joinwatch/shared/internal/report"
)

// ownDocument is the name of the SSM document in an account where joinwatch is not deployed.
const ownDocument = "joinwatch-node-logs"

func newSSMDocumentCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "ssm-document",
		Short: "Print the SSM document that reads a node's logs",
		Long: `Prints all that joinwatch ever runs on a node. A deployment creates this document itself. Without
one, create it once in each account and region, and check and watch will use it.`,
		Example: `  joinwatch ssm-document > document.json
  aws ssm create-document --name ` + ownDocument + ` --document-type Command --content file://document.json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			content, err := nodelogs.Document()
			if err != nil {
				return err
			}
			return report.JSON(a.stdout, json.RawMessage(content))
		},
	}
}

// ssmFlags are the flags of the commands that read nodes' logs.
type ssmFlags struct {
	chosen string
	off    bool
}

func addSSMFlags(command *cobra.Command) *ssmFlags {
	f := &ssmFlags{}
	command.Flags().StringVar(&f.chosen, "ssm-document", "", "`name` of joinwatch's SSM document (default: the deployment's, or "+ownDocument+")")
	command.Flags().BoolVar(&f.off, "no-ssm", false, "send no command to any node")
	command.MarkFlagsMutuallyExclusive("no-ssm", "ssm-document")
	return f
}

// document returns the name of the document to send: the one chosen, the deployment's, or else ownDocument. It is
// empty when SSM is turned off.
func (f *ssmFlags) document(ctx context.Context, a *app, cfg *config.Config) string {
	if f.off || !cfg.SSM {
		return ""
	}
	if name := cmp.Or(f.chosen, os.Getenv(deployment.EnvDocument)); name != "" {
		return name
	}
	found, _ := a.findDeployment(ctx, a, deployment.StackName) // Nothing needs to be deployed.
	return cmp.Or(found.document, ownDocument)
}
