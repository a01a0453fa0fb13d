package cli

import "github.com/spf13/cobra"

func commands() []func(*app) *cobra.Command {
	return []func(*app) *cobra.Command{
		newDiagnoseCommand,
		newCheckCommand,
		newPreflightCommand,
		newRulesCommand,
		newExplainCommand,
		newReplayCommand,
		newWatchCommand,
		newRBACCommand,
		newSSMDocumentCommand,
		newDoctorCommand,
		newIncidentsCommand,
		newMuteCommand,
	}
}
