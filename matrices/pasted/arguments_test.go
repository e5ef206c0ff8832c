package pasted

import (
	"os/exec"
	"strings"
	"testing"
)

// contextOf reads the value that a script's lines give $C, or <…> if it is unknown.
func contextOf(t *testing.T, lines string) string {
	t.Helper()
	command, err := Read(input(lines+"\nllama-server -m a.gguf -c $C", ""))
	if err != nil {
		t.Fatalf("%s: %v", lines, err)
	}
	_, value, _ := strings.Cut(show(command), "|-c|")
	return value
}

func TestDefaultsAreThoseThatBashGivesWithoutArguments(t *testing.T) {
	for _, lines := range []string{
		`C=${1:-1}`, `C=$1; C=${C:-1}`, `C="$2"; : "${C:=1}"`, `C=$((${1:-2} * 3))`,
		`C=1; [ -n "$1" ] && C=$1`, `C=1; [[ -z $1 ]] || C=$1`, `C=1; test "$1" && C=2`, `C=1; [ "${1:-}" != "" ] && C=2`,
		`C=$1; if [ -z "$C" ]; then C=1; fi`, `C=${1:-}; [[ ! $C ]] && C=1`, `C=1; if ! [ -z "$1" ]; then C=2; fi`,
		`if [ $# -eq 0 ]; then C=1; else C=$1; fi`, `if (( $# > 1 )); then C=$2; elif [[ $# -ge 1 ]]; then C=$1; else C=3; fi`,
		`C=1; while [ $# -gt 0 ]; do case $1 in -c) C=$2; shift;; esac; shift; done`,
		`C=1; while getopts c: o; do C=$OPTARG; done`,
	} {
		want, err := exec.Command("bash", "-c", lines+"\nprintf %s $C").Output()
		if got := contextOf(t, lines); err != nil || got != string(want) {
			t.Errorf("%s: got %s, and bash gives %s (%v)", lines, got, want, err)
		}
	}
}

func TestOtherConditionsAreNeverGuessed(t *testing.T) {
	for _, lines := range []string{
		`C=1; [ "$1" = long ] && C=2`, `C=1; [ -n "$LONG" ] && C=2`, `C=1; [ -f "$1" ] && C=2`, `C=1; [ -n "$1" -o -d x ] && C=2`,
		`C=1; [ -z "$1" ] && exit 1; [ -n "$1" ] && C=$1`, `C=1; set -- 2; [ -n "$1" ] && C=$1`, `C=$(($1 * 2))`,
		`C=1; if [ -n "$1" ]; then C=2; elif x; then C=3; fi`, `C=1; f() { [ -n "$1" ] && C=2; }; f "$X"`,
		`C=1; A=$1; if x; then A=b; fi; [ -n "$A" ] && C=2`, `C=$(($(x) / 2))`,
	} {
		if got := contextOf(t, lines); !strings.HasPrefix(got, "<") {
			t.Errorf("%s: got %s", lines, got)
		}
	}
}

func TestNproc(t *testing.T) {
	for lines, want := range map[string]string{"C=`nproc`": "12", "C=$(( $(nproc --all) / 2 ))": "6", "export OMP_NUM_THREADS=3; C=$(nproc)": "3"} {
		if got := contextOf(t, lines); got != want {
			t.Errorf("%s: got %s, want %s", lines, got, want)
		}
	}
}
