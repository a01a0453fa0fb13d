package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/internal/nodelogs"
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

// ssmDocument returns the name of the document to send: the one chosen, the deployment's, or else ownDocument.
func (a *app) ssmDocument(ctx context.Context, chosen string) string {
	if name := cmp.Or(chosen, os.Getenv(deployment.EnvDocument)); name != "" {
		return name
	}
	found, _ := a.findDeployment(ctx, a, deployment.StackName) // Nothing needs to be deployed.
	return cmp.Or(found.document, ownDocument)
}
