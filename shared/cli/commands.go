package cli

import "github.com/spf13/cobra"

func commands() []func(*app) *cobra.Command {
	return []func(*app) *cobra.Command{
		newDiagnoseCommand,
		newRulesCommand,
		newExplainCommand,
		newReplayCommand,
		newRBACCommand,
		newDoctorCommand,
		newIncidentsCommand,
		newMuteCommand,
	}
}
