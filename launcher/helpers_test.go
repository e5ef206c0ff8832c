package launcher

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/internal/fixture"
	"llamasweep/receipts"
)

func inspect(t testing.TB, spec Spec) *Engine {
	t.Helper()
	return fixture.Must(Inspect(t.Context(), spec, identity.NewHasher(t.Context(), nil)))(t)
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
	command := fixture.Must(e.Command(r))(t)
	if command.Case.Skip != "" {
		t.Fatalf("skipped: %s", command.Case.Skip)
	}
	logPath := filepath.Join(t.TempDir(), "server.log")
	s := fixture.Must(Start(command, logPath))(t)
	t.Cleanup(func() {
		if _, err := s.Stop(); err != nil || t.Failed() {
			log := fixture.ReadFile(logPath)
			t.Errorf("%v, stopping: %v\n%s", command.Case.Argv, err, log[max(0, len(log)-2000):])
		}
	})
	return launch{s, logPath}
}

// complete returns the answer to a short completion, once the server gives one.
func (l launch) complete(t *testing.T) (answer string) {
	t.Helper()
	fixture.Eventually(t, "the server answers", func() bool {
		select {
		case <-l.Exited():
			t.Fatal("the server exited")
		default:
		}
		request := fixture.Must(http.NewRequest(http.MethodPost, l.URL+"/completion", strings.NewReader(`{"prompt":"one two","n_predict":12,"temperature":0}`)))(t)
		request.Header.Set("Authorization", "Bearer "+l.APIKey)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		answer = string(fixture.Must(io.ReadAll(response.Body))(t))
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
	case <-time.After(fixture.Patience):
		t.Fatal("the server did not exit")
	}
	outcome, failure := l.Diagnose()
	if failure == nil {
		t.Fatal("no failure was diagnosed")
	}
	return outcome, *failure
}
