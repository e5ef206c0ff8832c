package container

import (
	"strings"
	"testing"
)

func TestSwitchesTakeNoValue(t *testing.T) {
	for switches, kept := range map[string]string{
		"--rm --init": "--rm --init ", "-i --env-host": "-i --env-host ", "-di": "", "--detach": "", "-eA=1": "-e A=1 ", "-it": "", "-itd": "", "-P": "", "--publish-all": "",
	} {
		c, mended, err := Read(strings.Fields("docker run " + switches + " -p {port}:8080 server -c 8"))
		if err != nil {
			t.Fatalf("%s: %v", switches, err)
		}
		want := "docker run " + kept + "-p 127.0.0.1:{port}:8080 server -c 8"
		if got := strings.Join(mended, " "); got != want || c.image != "server" {
			t.Errorf("%s: got %q with the image %q, want %q", switches, got, c.image, want)
		}
	}
}

func TestPathsAreTranslatedThroughEveryKindOfMount(t *testing.T) {
	for _, option := range []string{"-v /srv/m:/models:ro", "-v/srv/m:/models", "--mount type=bind,src=/srv/m,dst=/models", "--mount=target=/models,source=/srv/m,ro"} {
		c, _, err := Read(strings.Fields("podman run " + option + " -p{port}:8080 server"))
		if err != nil {
			t.Fatalf("%s: %v", option, err)
		}
		if inside, outside := c.Inside("/", "/srv/m/a.gguf"), c.Outside("/models/a.gguf"); inside != "/models/a.gguf" || outside != "/srv/m/a.gguf" {
			t.Errorf("%s: got %s inside and %s outside", option, inside, outside)
		}
	}
}
