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
		{`set C=1 // if defined LONG set C=2`, "-c %C%", "condition (line 2)"},
		{`set /p C=Context? // if "%C%"=="" set C=2`, "-c %C%", "(line 2)"},
		{`set C=1 // if "%1"=="" if exist x set C=2`, "-c %C%", "condition (line 2)"},
		{`param($c = 4 * 1024)`, "-c $c", "known only when"},
		{`$c = 1 // if (!$args) { $c = 2 } // elseif ($x) { $c = 3 }`, "-c $c", "condition (line 3)"},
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
		"$a = 1\nStart-Process llama-server.exe -ArgumentList '-m a.gguf -c 1'":    "line 2: it starts the server in a way that is not followed; paste",
		"@echo off\ncall settings.bat\nllama-server.exe -m a":                      "line 2: it runs another script",
		". .\\settings.ps1\nllama-server.exe -m a":                                 "line 1: it runs another script",
		"if x==y (llama-server.exe -m a.gguf -c 1) else (llama-server.exe -m b)":   "line 1: the server's command, or a part of it, stands in",
		"$c = 1\nfunction up {\nllama-server.exe -m a -c $c\n}\n$c = 2\nup":        "line 3: the server is started inside a function",
		"if x==y (\nllama-server.exe ^\n -m a\n) else (\nllama-server.exe -m b\n)": "--name: 2, 5",
	} {
		if _, err := Read(input(text, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
		if !Recognizes([]byte(text)) {
			t.Errorf("%q is taken for a faulty sweep file", text)
		}
	}
}

func TestOrdinaryWindowsLaunchers(t *testing.T) {
	const own = "/home/u/.config/systemd/user"
	for text, want := range map[string]string{
		`@echo off // title llama-server // set EXE=bin\llama-server.exe // if not exist "%EXE%" ( // echo Get llama-server.exe -m x.gguf // exit /b 1 // ) // ` +
			`taskkill /f /im llama-server.exe >nul 2>&1 // tasklist | find "llama-server.exe" // "%EXE%" -m a.gguf >log.txt 2>&1 // call after.bat`: "/cwd: EXE=bin/llama-server.exe ;  ; -m|a.gguf",
		`if "%C%"=="" set C=1 // if not defined D set "D=2" // set E=3 // if not defined E (set E=4) // llama-server.exe -m a -c %C%%D%%E%`: "/cwd: C=1|D=2|E=3 ;  ; -m|a|-c|123",
		`set C=%~1 // if [%C%]==[] set C=1 // set D=2 // if not "%2"=="" set D=%2 // ` +
			`if "%~3"=="" ( // echo default // set "E=(3)" // ) else ( // set E=%~3 // ) // llama-server.exe -m a -c %C%%D%%E%`: "/cwd: C=1|D=2|E=(3) ;  ; -m|a|-c|12(3)",
		`start "LLM" /min cmd /k "llama-server.exe -m a.gguf -c 1" // start http://localhost:8080`:             "/cwd:  ;  ; -m|a.gguf|-c|1",
		`start "" cmd.exe /k ""C:\a b\llama-server.exe" -m "D:\a b.gguf""`:                                     "/cwd:  ;  ; -m|/mnt/d/a b.gguf",
		`start "" /D "D:\x" cmd /k "C:\a b\llama-server.exe" -m "a b.gguf" & pause`:                            "/mnt/d/x:  ;  ; -m|a b.gguf",
		`start cmd /k "cd /d D:\x && llama-server.exe -m m\a.gguf"`:                                            "/mnt/d/x:  ;  ; -m|m/a.gguf",
		`cd /d "%~dp0" // pushd ..\my models // llama-server.exe -m a.gguf // popd`:                            "/home/u/.config/systemd/my models:  ;  ; -m|a.gguf",
		`D: // cd \x // llama-server.exe -m a.gguf`:                                                            "<PWD>:  ;  ; -m|a.gguf",
		`if exist x cd x // llama-server.exe -m a.gguf`:                                                        "<PWD>:  ;  ; -m|a.gguf",
		`start "e" llama-server.exe -m e.gguf --embeddings // set C=2 // start "c" llama-server.exe -m a.gguf`: "/cwd: C=2 ;  ; -m|a.gguf",
		`param( // [int]$Ctx = 1, # tokens // [string]$Name // ) // if (-not $Name) { $Name = 'x' } // $dir = Join-Path $PSScriptRoot 'bin' // ` +
			`$exe = Join-Path -Path $dir -ChildPath "llama-server.exe" // if (!(Test-Path $exe)) { throw "no llama-server.exe" } // ` +
			`Get-Process llama-server | Stop-Process // Set-Location $dir // & $exe -m (Join-Path (Join-Path $PSScriptRoot m) "q\a.gguf") -c $Ctx -a $Name`: own +
			"/bin:  ;  ; -m|" + own + "/m/q/a.gguf|-c|1|-a|x",
		`param([int]$a = 1, $b = "2,3") // if ($args[0]) { $a = $args[0] } // .\llama-server.exe -m a -c $a$b`: "/cwd:  ;  ; -m|a|-c|12,3",
	} {
		if command, err := Read(input(strings.ReplaceAll(text, " // ", "\r\n"), "")); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := show(command); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", text, got, want)
		}
	}
}
