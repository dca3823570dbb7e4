package sh

import "strings"

// Step returns bash that ends the job if command fails.
func Step(command string) string { return "{ " + command + "\n} || exit\n" }

// ModuleSteps returns a Step that loads or unloads each entry's environment modules.
func ModuleSteps(verb string, entries []string) string {
	var text strings.Builder
	for _, names := range entries {
		text.WriteString(Step("module " + verb + " " + Quote(strings.Fields(names)...)))
	}
	return text.String()
}

// SourceSteps returns a Step that reads each entry's file. An entry is shell text, and may have arguments.
func SourceSteps(entries []string) string {
	var text strings.Builder
	for _, words := range entries {
		text.WriteString(Step("source " + words))
	}
	return text.String()
}
