package plan

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/report"
)

func TestMarkdownStaysSmallAndOtherPeoplesTextStaysText(t *testing.T) {
	const evil = "EVIL\n```\n</details><script>@everyone\r\n/merge `x`"
	p := &Plan{Report: &report.Report{}, cluster: evil}
	for i := range 5000 {
		text := fmt.Sprint(evil, i)
		p.Findings = append(p.Findings, report.Finding{Finding: drift.Finding{Kind: text, Name: text, Key: text, Have: &text, Managers: []string{text}, Reason: text}})
		p.Impacts = append(p.Impacts, report.Impact{Kind: text, Name: text, Via: text, Objects: []string{text}})
		p.Policies = append(p.Policies, PolicyChange{Name: "p", Entering: []string{text}, DroppedExclusions: []string{strings.Repeat("é", 999)}})
		p.Errors = append(p.Errors, report.Error{Message: text})
		p.Warnings = append(p.Warnings, text)
		p.Unchecked = append(p.Unchecked, text)
	}
	markdown := p.markdown()
	outside := regexp.MustCompile("(?s)```diff\n.*?\n```\n|`[^`\n]+`").ReplaceAllString(markdown, "")
	if len(markdown) > 65_000 || strings.Count(markdown, "more lines") != 5 || strings.Count(markdown, "```") != 10 {
		t.Errorf("%d bytes, %d sections cut short", len(markdown), strings.Count(markdown, "more lines"))
	}
	if strings.Contains(outside, "EVIL") || regexp.MustCompile("<script|@|\n/|\r").MatchString(markdown) {
		t.Errorf("text broke out:\n%.2000s", outside)
	}
}
