package pasted

import (
	"strings"
	"testing"
)

// readWindowsScript reads lines that end in a server with the given arguments.
func readWindowsScript(lines, args string) (*Command, error) {
	return Read(input(strings.ReplaceAll(lines, " // ", "\r\n")+"\r\nllama-server.exe -m a.gguf "+args, ""))
}

func TestWindowsValuesThatAreCertain(t *testing.T) {
	for _, c := range []struct{ lines, args, env, want string }{
		{`set C=1 // set C=2`, "-c %C%", "C=2", "-c|2"},
		{`set X=--jinja // set X=`, "%X% %*", "", ""},
		{`set M="a b"`, "-a %M%", `M="a b"`, "-a|a b"},
		{`if x==y ( // set C=1 // ) // set C=2`, "-c %C%", "C=2", "-c|2"},
		{`if not exist llama-server.exe goto end // set C=2`, "-c %C% \n:end\nset C=3", "C=2", "-c|2"},
		{`set C=2 // :again`, "-c %C% \ngoto again", "C=2", "-c|2"},
		{`set omp_places=cores // set MY_TUNING=1 // set PATH=C:\b;%PATH% // set LOG=%DATE%.log // echo %LOG%`, "", "MY_TUNING=1|OMP_PLACES=cores", ""},
		{`if x==y set OMP_NUM_THREADS=1 // set OMP_NUM_THREADS=2`, "", "OMP_NUM_THREADS=2", ""},
		{`$env:ANY = "1" // $CUDA_OWN = 2 # not passed // $a = 'x $y' // <# // $a = 2 // #>`, "-a $a", "ANY=1", "-a|x $y"},
		{`if ($x) { echo "}" } // function f { // echo 1 // } // $c = 2`, "-c ${c}", "", "-c|2"},
	} {
		command, err := readWindowsScript(c.lines, c.args)
		if err != nil {
			t.Errorf("%s: %v", c.lines, err)
		} else if got, want := show(command), strings.TrimSuffix("/cwd: "+c.env+" ;  ; -m|a.gguf|"+c.want, "|"); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", c.lines, got, want)
		}
	}
}

func TestWindowsValuesAreNeverGuessed(t *testing.T) {
	for _, c := range []struct{ lines, args, cause string }{
		{`set C=1 // if "%Q%"=="yes" set C=2`, "-c %C%", "condition (line 2)"},
		{`set C=1 // if x==y ( // echo ^) // set "C=2" // )`, "-c %C%", "condition (line 4)"},
		{`set C=1 // if x==y ( // echo a // ) else ( // set C=2 // )`, "-c %C%", "condition (line 5)"},
		{`set C=1 // for %%i in (a) do set C=%%i`, "-c %C%", "condition (line 2)"},
		{`set C=1 // where x || set C=2`, "-c %C%", "(line 2)"},
		{`set C=1 & set C=2`, "-c %C%", "(line 1)"},
		{`set C=1 // set /p C=Context?`, "-c %C%", "(line 2)"},
		{`set C=1 // set /a C*=2`, "-c %C%", "(line 2)"},
		{`set C=1 // goto run // :other // set C=2 // :run`, "-c %C%", "from line 4, because of line 5"},
		{`set C=1 // goto pick // :run`, "-c %C% \n:pick\nset C=2\ngoto run", "from line 6, because of line 3"},
		{`set C=1 // call :pick`, "-c %C% \nexit /b\n:pick\nset C=2", "from line 6, because of line 2"},
		{`set C=1 // setlocal // set C=2 // endlocal`, "-c %C%", "because of line 4"},
		{`set C=1`, "-c !C!", "uses !C!"},
		{`set C=%1`, "-c %C%", "uses %1"},
		{`if x==y set GGML_A=1`, "", "condition (line 1)"},
		{`$c = 1 // if ($x) { // $c = 2 // }`, "-c $c", "condition (line 3)"},
		{`$c = 1 // if ($x) { $c += 2 }`, "-c $c", "condition (line 2)"},
		{`$c = 1 // switch ($x) // { // "a" { $c = 2 } // }`, "-c $c", "condition (line 4)"},
		{`$c = if ($x) { 1 } else { 2 }`, "-c $c", "(line 1)"},
		{`$c = 4 * 1024`, "-c $c", "(line 1)"},
		{`$c = 1; $c = 2`, "-c $c", "(line 1)"},
		{`function f { // $script:c = 2 // } // $c = 1 // f`, "-c $c", "condition (line 2)"},
		{`if ($x) { $env:ANY = 1 }`, "", "condition (line 1)"},
		{`$more = @("-c", 1)`, "@more", "uses @more"},
	} {
		command, err := readWindowsScript(c.lines, c.args)
		if err != nil {
			t.Errorf("%s: %v", c.lines, err)
			continue
		}
		_, rest, _ := strings.Cut(strings.Join(append(command.Args, command.Env...), " "), Mark)
		if name, _, _ := strings.Cut(rest, Mark); !strings.Contains(command.Unknown[name], c.cause) {
			t.Errorf("%s\ngave %s (%q), want an unknown value with %q", c.lines, show(command), command.Unknown[name], c.cause)
		}
	}
}

func TestWindowsRefusalsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"@echo off\ncall settings.bat\nllama-server.exe -m a":                      "line 2: it runs another script",
		". .\\settings.ps1\nllama-server.exe -m a":                                 "line 1: it runs another script",
		"if x==y (llama-server.exe -m a.gguf -c 1) else (llama-server.exe -m b)":   "line 1: the server shares its line",
		"$c = 1\nfunction up {\nllama-server.exe -m a -c $c\n}\n$c = 2\nup":        "line 3: the server is started inside a function",
		"if x==y (\nllama-server.exe ^\n -m a\n) else (\nllama-server.exe -m b\n)": "--name: 2, 5",
	} {
		if _, err := Read(input(text, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
