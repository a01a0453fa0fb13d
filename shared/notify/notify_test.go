package notify

import (
	"log/slog"
	"strings"
	"testing"
)

func TestABadConfigurationStopsStartUp(t *testing.T) {
	t.Setenv("JOINWATCH_CONFIG", "shadw: true")
	if _, err := FromEnvironment(t.Context(), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), `shadw: unknown key; did you mean "shadow"?`) {
		t.Errorf("error = %v", err)
	}
}
