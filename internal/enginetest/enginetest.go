// Package enginetest gives tests the pinned builds of llama.cpp that `make test`
// installs, and small models to run on them: random ones, and a trained one.
package enginetest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"llamasweep/launcher/address"
	"llamasweep/launcher/gguf/synth"
)

// Newest is the latest pinned build, and the only one that drafts with an MTP head.
const Newest = 9222

// Builds lists the pinned builds, oldest first. The Makefile has the same list.
// synth.Hybrid loads from 8646 on; the other models without a head load on all.
var Builds = []int{6441, 7700, 8646, Newest}

// root is read at start-up, before a test can change HOME.
var root = func() string {
	if dir := os.Getenv("LLAMASWEEP_ENGINES"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir() // without one, no engine is found
	return filepath.Join(cache, "llamasweep-dev")
}()

// Server returns the path of a build's llama-server. Its llama-bench is beside it.
func Server(t testing.TB, build int) string {
	t.Helper()
	return installed(t, fmt.Sprint("b", build), "llama-server")
}

// Ollama returns the path of the pinned CPU build of Ollama.
func Ollama(t testing.TB) string {
	t.Helper()
	return installed(t, "ollama-0.24.0", "ollama")
}

func installed(t testing.TB, folder, program string) string {
	t.Helper()
	path := filepath.Join(root, folder, "bin", program)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed; run make test: %v", program, err)
	}
	return path
}

// Model writes a model, such as synth.Plain(), that lasts as long as the test.
func Model(t testing.TB, spec synth.Spec) string {
	t.Helper()
	path, err := spec.Write(filepath.Join(t.TempDir(), "model.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Trained returns the path of SmolLM2-135M-Instruct in a quantization that
// llama-quantize knows, such as "F16", "Q8_0" or "Q4_0". Each is made once and
// then shared by all tests, which must not change it.
func Trained(t testing.TB, quantization string) string {
	t.Helper()
	prefix := filepath.Join(root, "models", "SmolLM2-135M-Instruct-")
	original, path := prefix+"F16.gguf", prefix+quantization+".gguf"
	if _, err := os.Stat(original); err != nil {
		t.Fatalf("the trained model is not installed; run make model: %v", err)
	}
	lock := flock.New(path + ".lock") // the tests of other packages run at the same time
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return path
	}
	quantize := filepath.Join(filepath.Dir(Server(t, Newest)), "llama-quantize")
	if output, err := exec.Command(quantize, original, path+".part", quantization).CombinedOutput(); err != nil {
		t.Fatalf("llama-quantize %s: %v\n%s", quantization, err, output[max(0, len(output)-3000):])
	}
	if err := os.Rename(path+".part", path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Start runs a server until the test ends, and returns its URL once it is
// healthy. It has one thread, one slot and a context of 4096 unless args say
// otherwise. A test that fails shows the end of the server's log.
func Start(t testing.TB, build int, model string, args ...string) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	at, err := address.New()
	if err != nil {
		t.Fatal(err)
	}
	args = append([]string{"-m", model, "--host", address.Loopback, "--port", at.Port, "-t", "1", "-np", "1", "-c", "4096"}, args...)
	server := exec.CommandContext(t.Context(), Server(t, build), args...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = server.Wait(); close(exited) }()
	t.Cleanup(func() {
		<-exited
		if t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("b%d's log ends:\n%s", build, text[max(0, len(text)-3000):])
		}
	})
	url := "http://" + address.Loopback + ":" + at.Port
	for deadline := time.After(2 * time.Minute); !healthy(url); {
		select {
		case <-exited:
			t.Fatalf("b%d exited while loading: %v", build, server.ProcessState)
		case <-deadline:
			t.Fatalf("b%d did not become healthy", build)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return url
}

func healthy(url string) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
