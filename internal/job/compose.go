package job

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// The variables by which a Compose's Document names what is known only once its job is placed.
const (
	VariableID            = "FLEET_PLACED_ID"
	VariableLaunch        = "FLEET_PLACED_LAUNCH"
	VariableName          = "FLEET_PLACED_NAME"
	VariableContainerName = "FLEET_PLACED_CONTAINER"
	VariableGPUs          = "FLEET_PLACED_GPUS"
	VariableGPUUUIDs      = "FLEET_PLACED_GPU_UUIDS"
	VariablePort          = "FLEET_PLACED_PORT"
	VariableJobPort       = "FLEET_PLACED_JOB_PORT"
)

// ComposeVariables returns the values of those variables, as NAME=VALUE.
func (s Spec) ComposeVariables(containerName string) []string {
	return []string{
		VariableID + "=" + s.ID,
		VariableLaunch + "=" + cmp.Or(s.Launch, s.ID),
		VariableName + "=" + s.Assigned.Name,
		VariableContainerName + "=" + containerName,
		VariableGPUs + "=" + JoinIndexes(s.Assigned.GPUs),
		VariableGPUUUIDs + "=" + strings.Join(s.Assigned.GPUUUIDs, ","),
		VariablePort + "=" + strconv.Itoa(s.Assigned.Port),
		VariableJobPort + "=" + strconv.Itoa(s.Assigned.JobPort),
	}
}

// Placeholder returns what stands for a variable that only the host knows, in a task or in a text that goes into a Document.
// No text of a user's has a NUL byte, so none can pass for one.
func Placeholder(variable string) string { return "\x00" + variable + "\x00" }

var placeholder = regexp.MustCompile(`\x00(\w+)\x00`)

// ExpandPlaceholders replaces each Placeholder in text by its variable's value.
func ExpandPlaceholders(text string, value func(variable string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return value(found[1 : len(found)-1]) })
}

// ComposeText returns text as a Document must have it, so that Compose fills in its Placeholders and nothing else.
func ComposeText(text string) string {
	return placeholder.ReplaceAllString(strings.ReplaceAll(text, "$", "$$"), "$${$1}")
}
