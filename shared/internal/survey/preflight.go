package survey

import (
	"github.com/joinwatch/joinwatch/shared/internal/bundle"
	"github.com/joinwatch/joinwatch/shared/internal/diagnosis"
)

// Forecast says whether a node launched now would join.
type Forecast struct {
	SchemaVersion int `json:"schemaVersion"`
	// Verdict is the worst of the subnets'.
	Verdict diagnosis.Verdict `json:"verdict"`
	Subnets []SubnetForecast  `json:"subnets"`
}

// SubnetForecast is the diagnosis of a launch in one subnet.
type SubnetForecast struct {
	SubnetID string           `json:"subnetId"`
	Zone     string           `json:"zone,omitempty"`
	Report   diagnosis.Report `json:"report"`
}

// Preflight diagnoses the bundles of a launch template.
func Preflight(bundles []*bundle.Bundle) Forecast {
	forecast := Forecast{SchemaVersion: schemaVersion, Verdict: diagnosis.Healthy}
	for _, collected := range bundles {
		instance, report := collected.Snapshot.Instance.Value, Diagnose(collected)
		forecast.Subnets = append(forecast.Subnets,
			SubnetForecast{SubnetID: instance.SubnetID, Zone: instance.Placement.AvailabilityZone, Report: report})
		if report.Verdict != diagnosis.Healthy && forecast.Verdict != diagnosis.Diagnosed {
			forecast.Verdict = report.Verdict
		}
	}
	return forecast
}
