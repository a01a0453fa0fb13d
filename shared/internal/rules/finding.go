package rules

import (
	"cmp"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// seen makes a finding of log records, given oldest first. It quotes the first and the last.
func seen(confidence Confidence, records ...*evidence.Record) Finding {
	first, last := records[0], records[len(records)-1]
	finding := Finding{Confidence: confidence, Last: last, Proof: []Quotation{quote(first)}, Facts: factsIn(last.Text)}
	if last.Text != first.Text {
		finding.Proof = append(finding.Proof, quote(last))
		finding.Facts = finding.Facts.Or(factsIn(first.Text))
	}
	return finding
}

// configured is a finding that rests on configuration alone.
func configured(detail string, facts Facts, proof ...Quotation) []Finding {
	return []Finding{{Confidence: Likely, Detail: detail, Facts: facts, Proof: proof}}
}

// observed is a finding that live state or a health code proves.
func observed(detail string, facts Facts, proof ...Quotation) []Finding {
	return []Finding{{Confidence: Confirmed, Detail: detail, Facts: facts, Proof: proof}}
}

func quote(r *evidence.Record) Quotation {
	return Quotation{Source: r.Source, Line: r.Line, Text: abridge(r.Text)}
}

// cite quotes a value of a source that has no lines.
func cite(origin resource.Origin, text string) Quotation {
	return Quotation{Source: cmp.Or(origin.File, "configuration"), Text: abridge(text)}
}

// abridge keeps both ends of a long message: who was speaking, and the innermost error.
func abridge(text string) string {
	const head, tail = 300, 400
	if len(text) <= head+tail {
		return text
	}
	return strings.ToValidUTF8(text[:head], "") + " … " + strings.ToValidUTF8(text[len(text)-tail:], "")
}
