package docker

import (
	"strings"
	"testing"
)

func TestDockerArgsCannotGetRoundTheClaim(t *testing.T) {
	for _, line := range []string{
		"--gpus all", "--gpus=all", "--ipc host --gpus=1", "--runtime=nvidia", "--device /dev/nvidia0", "--device=/dev//nvidia1:/dev/x",
		"--device=/dev", "--device nvidia.com/gpu=all", "--mount type=bind,src=/dev/nvidia2,dst=/x", "--mount=type=bind,source=/dev/,target=/dev",
		"--device-cgroup-rule=c", "--privileged", "--privileged=true", "-eNVIDIA_VISIBLE_DEVICES=all", "-ite X=1", "-e=X=1", "--env-file x",
		"-v /dev:/dev", "-l fleet.owner=bob", "-lfleet.job=1", "--label=fleet.gpus=", "--label-file x", "--name x", "--restart=always",
		"--volumes-from x", "--annotation cdi.k8s.io/x=nvidia.com/gpu=0", "other/image", "--rm other/image", "-- x",
		"--device /dev/dri", "--device=/dev/dri/renderD129", "--device amd.com/gpu=0", "--mount type=bind,src=/dev/dri/,dst=/x",
		"--hostname", "--hostname --gpus=all", "-td",
	} {
		if key, _ := (Spec{DockerArgs: strings.Fields(line)}).Check(); key != "docker_args" {
			t.Errorf("%s is taken", line)
		}
	}
	for _, line := range []string{
		"--ipc=host --cap-add IPC_LOCK", "-it --rm", "-tw /work", "-w/work", "--device /dev/infiniband", "--device=/dev/nvidia-uvm",
		"--mount type=tmpfs,dst=/dev/shm", "-l team=vision", "--entrypoint=", "--memory-swap -1",
	} {
		if _, err := (Spec{DockerArgs: strings.Fields(line)}).Check(); err != nil {
			t.Errorf("%s is refused: %v", line, err)
		}
	}
}

func TestKeysThatCannotBeUsedAreNamed(t *testing.T) {
	for want, specs := range map[string][]Spec{
		"volumes": {
			{Volumes: []string{"./data:/data"}}, {Volumes: []string{"/data"}},
			{Volumes: []string{"/dev/nvidia0:/x"}}, {Volumes: []string{"/dev/dri:/dev/dri"}}, {Volumes: []string{"~bob:/x"}},
		},
		"env": {
			{Env: Pairs{"NVIDIA_VISIBLE_DEVICES=all"}}, {Env: Pairs{"CUDA_VISIBLE_DEVICES=0"}},
			{Env: Pairs{"AMD_VISIBLE_DEVICES=0"}}, {Env: Pairs{"=x"}}, {Env: Pairs{"DOCKER_HOST=a\nb"}},
		},
		"ulimits":  {{Ulimits: Pairs{"memlock=unlimited"}}},
		"shm_size": {{ShmSize: "big"}},
		"":         {{Volumes: []string{"~:/home", "~/a b:/c:ro", "cache:/cache"}, Env: Pairs{"KEY=a\nb", "PATH=/bin"}, ShmSize: "1.5GB"}},
	} {
		for _, spec := range specs {
			if key, _ := spec.Check(); key != want {
				t.Errorf("%+v: got the key %q, want %q", spec, key, want)
			}
		}
	}
}

func TestAnImageIsItselfInEitherStore(t *testing.T) {
	parse := func(id, created, config string) Image {
		image, err := ParseImage([]byte(`[{"Id":"` + id + `","Created":"` + created + `","RootFS":{"Layers":["a"]},"Config":` + config + `}]`))
		if err != nil {
			t.Fatal(err)
		}
		return image
	}
	classic := parse("config", "2025-01-01T01:00:00+01:00", `{"Hostname":"","User":"","Cmd":["sh"],"Entrypoint":null,"Labels":{}}`)
	if !classic.Is(parse("manifest", "2025-01-01T00:00:00Z", `{"Cmd":["sh"]}`)) {
		t.Error("the id alone told them apart")
	}
	for _, other := range []Image{
		{}, parse("x", "2025-01-01T00:00:00Z", `{"Cmd":["bash"]}`), parse("x", "2025-01-02T00:00:00Z", `{"Cmd":["sh"]}`),
	} {
		if classic.Is(other) {
			t.Errorf("%+v was taken for it", other)
		}
	}
}
