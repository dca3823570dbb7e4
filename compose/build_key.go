package compose

import (
	"fmt"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/workspace"
)

// buildLabel marks the stages of one build, so that they can be removed while other builds go on.
const buildLabel = "fleet.build"

const (
	useAgent = "write 'RUN --mount=type=ssh git clone ...' and deploy with --build-ssh, which hands over no key"

	useTwoStages = "fetch the private code in a stage of its own, and copy only the code from it:\n" +
		"  FROM IMAGE AS fetch\n" +
		"  ARG ssh_prv_key\n" +
		"  RUN ... git clone ... /src\n" +
		"  FROM IMAGE\n" +
		"  COPY --from=fetch /src /src\n" +
		"or " + useAgent
)

// getsKey reports whether the host's key goes into that argument of an image's build.
func (d *Deployment) getsKey(img *image, argument string) bool {
	options := d.project.options
	return !options.BuildSSH && !options.NoBuildKey && img.dockerfile.declares(argument)
}

// checkKeyIsDropped refuses a build that would leave the private key in its image or in a cache.
// What a step copies out of the stage that has the key is seen only on the host.
func checkKeyIsDropped(service string, file dockerfile, build node) error {
	for _, step := range file.keptInstructions(build.get("target").text()) {
		if step.declares(protocol.PrivateKeyArgument) {
			cause := fmt.Sprintf("line %d of its Dockerfile has ARG %s in a stage that becomes the image", step.first, protocol.PrivateKeyArgument)
			return hint.With(fmt.Errorf("the image of %s would keep the host's private ssh key: %s", service, cause), useTwoStages)
		}
	}
	needsBuildKit := func(reason string) error {
		cause := fmt.Sprintf("the Dockerfile of %s has ARG %s, and %s, which needs BuildKit", service, protocol.PrivateKeyArgument, reason)
		return hint.With(fmt.Errorf("BuildKit's cache would keep the host's private ssh key: %s", cause),
			"take out what needs BuildKit; or take out ARG %s, %s", protocol.PrivateKeyArgument, useAgent)
	}
	for _, step := range file.instructions() {
		if feature := step.buildKitFeature(); feature != "" {
			return needsBuildKit(fmt.Sprintf("line %d has %s", step.first, feature))
		}
	}
	for _, key := range []string{"secrets", "ssh", "additional_contexts"} {
		if build.get(key).exists() {
			return needsBuildKit("the compose file has build." + key)
		}
	}
	return nil
}

// privateKeyBuild has each stage of the image labelled, so that the host can remove them.
func (d *Deployment) privateKeyBuild(img *image) *protocol.PrivateKey {
	label := buildLabel + "=" + job.NewID()
	text := img.dockerfile.afterEachFrom("LABEL " + workspace.ImageLabel + "=" + d.stage.Key + " " + label)
	return &protocol.PrivateKey{Image: img.name, Dockerfile: job.Text(text), Label: label}
}

func keyWasCopied(service string) error {
	const cause = "its Dockerfile takes the key along into the last stage"
	err := fmt.Errorf("the image of %s held the host's private ssh key, and was removed: %s", service, cause)
	const copyLess = "have each 'COPY --from' name only the fetched code, and no folder that holds the key, such as /root or /"
	return hint.With(err, "%s; or %s", copyLess, useAgent)
}
