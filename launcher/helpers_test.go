package launcher

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"llamasweep/internal/enginetest"
	"llamasweep/receipts"
)

// patience bounds waits that take milliseconds on an idle machine.
const patience = time.Minute

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	// No other test may fork while the file is open, or running it fails as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func writeScript(t testing.TB, text string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "wrapper"), "#!/bin/sh\n"+text+"\n")
}

func readFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// pidIn waits for a script to write a process id to a file.
func pidIn(t *testing.T, path string) (pid int) {
	t.Helper()
	eventually(t, "a process id is in "+path, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(readFile(path)))
		return pid > 0
	})
	return pid
}

// gone counts a zombie as gone, since a container may have no init to collect it.
func gone(pid int) bool {
	return syscall.Kill(pid, 0) != nil || strings.Contains(readFile(fmt.Sprintf("/proc/%d/stat", pid)), ") Z ")
}

func inspect(t testing.TB, spec Spec) *Engine {
	t.Helper()
	return must(Inspect(t.Context(), spec, NewHasher(t.Context(), nil)))(t)
}

func build(t testing.TB, number int) *Engine {
	t.Helper()
	return inspect(t, Spec{Name: "engine", Command: []string{enginetest.Server(t, number)}})
}

// recipe reads arguments and NAME=VALUE axes, both separated by spaces.
func recipe(model, args, axes string) Recipe {
	r := Recipe{Model: model, Args: [][]string{strings.Fields(args), nil}}
	for axis := range strings.FieldsSeq(axes) {
		name, value, _ := strings.Cut(axis, "=")
		r.Axes = append(r.Axes, receipts.Axis{Name: name, Value: value})
	}
	return r
}

// launch is a started server and its log.
type launch struct {
	*Server
	logPath string
}

func start(t *testing.T, e *Engine, r Recipe) launch {
	t.Helper()
	command := must(e.Command(r))(t)
	if command.Case.Skip != "" {
		t.Fatalf("skipped: %s", command.Case.Skip)
	}
	logPath := filepath.Join(t.TempDir(), "server.log")
	s := must(Start(command, logPath))(t)
	t.Cleanup(func() {
		if _, err := s.Stop(); err != nil || t.Failed() {
			log := readFile(logPath)
			t.Errorf("%v, stopping: %v\n%s", command.Case.Argv, err, log[max(0, len(log)-2000):])
		}
	})
	return launch{s, logPath}
}

// complete returns the answer to a short completion, once the server gives one.
func (l launch) complete(t *testing.T) (answer string) {
	t.Helper()
	eventually(t, "the server answers", func() bool {
		select {
		case <-l.Exited():
			t.Fatal("the server exited")
		default:
		}
		request := must(http.NewRequest(http.MethodPost, l.URL+"/completion", strings.NewReader(`{"prompt":"one two","n_predict":12,"temperature":0}`)))(t)
		request.Header.Set("Authorization", "Bearer "+l.APIKey)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		answer = string(must(io.ReadAll(response.Body))(t))
		if response.StatusCode == http.StatusUnauthorized {
			t.Fatal("the key was refused")
		}
		return response.StatusCode == http.StatusOK
	})
	return answer
}

func (l launch) failure(t *testing.T) (receipts.Outcome, receipts.Failure) {
	t.Helper()
	select {
	case <-l.Exited():
	case <-time.After(patience):
		t.Fatal("the server did not exit")
	}
	outcome, failure := l.Diagnose()
	if failure == nil {
		t.Fatal("no failure was diagnosed")
	}
	return outcome, *failure
}
