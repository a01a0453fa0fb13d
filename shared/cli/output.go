package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/joinwatch/joinwatch/shared/internal/diagnosis"
	"github.com/joinwatch/joinwatch/shared/internal/report"
	"github.com/joinwatch/joinwatch/shared/internal/report/page"
)

// format is a value of --output.
type format string

const (
	formatText     format = "text"
	formatJSON     format = "json"
	formatMarkdown format = "markdown"
	formatHTML     format = "html"
)

// reportFormats are those in which a diagnosis can be printed.
var reportFormats = []format{formatText, formatJSON, formatMarkdown, formatHTML}

// formatValue is an --output flag that takes only the formats of its command.
type formatValue struct {
	chosen  *format
	allowed []string
}

func (v formatValue) String() string { return string(*v.chosen) }
func (formatValue) Type() string     { return "format" }

func (v formatValue) Set(name string) error {
	if !slices.Contains(v.allowed, name) {
		return fmt.Errorf("choose one of %s", strings.Join(v.allowed, ", "))
	}
	*v.chosen = format(name)
	return nil
}

// outputFlag gives a command --output, whose default is the first format.
func outputFlag(command *cobra.Command, formats ...format) *format {
	value := formatValue{chosen: new(formats[0])}
	for _, name := range formats {
		value.allowed = append(value.allowed, string(name))
	}
	command.Flags().VarP(value, "output", "o", "one of "+strings.Join(value.allowed, ", "))
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(value.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return value.chosen
}

// printReport prints a diagnosis, and returns errUnhealthy unless its verdict is healthy.
func (a *app) printReport(result diagnosis.Report, output format) error {
	var err error
	switch output {
	case formatJSON:
		err = report.JSON(a.stdout, result)
	case formatMarkdown:
		err = report.Markdown(a.stdout, result)
	case formatHTML:
		err = page.Write(a.stdout, result)
	default:
		err = report.Text(a.stdout, result, a.terminal())
	}
	if err == nil && result.Verdict != diagnosis.Healthy {
		return errUnhealthy
	}
	return err
}

// terminal describes stdout: it has colour and a width only when it is a terminal.
func (a *app) terminal() report.Terminal {
	file, ok := a.stdout.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return report.Terminal{}
	}
	width, _, _ := term.GetSize(int(file.Fd())) // without a size, the default width will do
	return report.Terminal{Width: width, Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// ago rounds an age to what a person would say.
func ago(then, now time.Time) string {
	switch age := max(now.Sub(then), 0); {
	case then.IsZero():
		return "never"
	case age < 2*time.Minute:
		return fmt.Sprintf("%ds ago", int(age.Seconds()))
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm ago", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh ago", int(age.Hours()))
	default:
		return fmt.Sprintf("%dd ago", int(age.Hours()/24))
	}
}

// writeRows writes a table after a blank line, unless it has only its heading.
func writeRows(summary *strings.Builder, rows [][]string) error {
	if len(rows) == 1 {
		return nil
	}
	summary.WriteString("\n")
	return report.Columns(summary, rows)
}

// printWithReports prints a summary, and then one report for each distinct failure.
func (a *app) printWithReports(summary string, reports []diagnosis.Report, output format) error {
	if output == formatMarkdown {
		// An indented block has no fence for a name to close.
		summary = "    " + strings.ReplaceAll(strings.TrimSuffix(summary, "\n"), "\n", "\n    ") + "\n"
	}
	if _, err := fmt.Fprint(a.stdout, summary); err != nil {
		return err
	}
	printed := map[string]bool{}
	for _, result := range reports {
		failure := report.Dotted(report.Headline(result), result.Subject.Group, result.Subject.Addon)
		if result.Cause != nil {
			failure += strings.Join(result.Cause.Fix.Commands, "\n")
		}
		if result.Subject.InstanceID != "" {
			failure = strings.ReplaceAll(failure, result.Subject.InstanceID, "")
		}
		if printed[failure] {
			continue
		}
		printed[failure] = true
		fmt.Fprintln(a.stdout)
		if err := a.printReport(result, output); err != nil && !errors.Is(err, errUnhealthy) {
			return err
		}
	}
	return nil
}
