package container

import (
	"strings"
	"testing"
)

func TestSwitchesTakeNoValue(t *testing.T) {
	for switches, kept := range map[string]string{
		"--rm --init": "--rm --init ", "-di": "-di ", "-it": "", "-dit": "", "-P": "", "--publish-all": "",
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
