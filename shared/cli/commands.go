package cli

import "github.com/spf13/cobra"

func commands() []func(*app) *cobra.Command {
	return []func(*app) *cobra.Command{
		newDiagnoseCommand,
		newRulesCommand,
		newExplainCommand,
		newRBACCommand,
		newDoctorCommand,
		newIncidentsCommand,
		newMuteCommand,
	}
}
