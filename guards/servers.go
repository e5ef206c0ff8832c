package guards

import (
	"path/filepath"
	"regexp"

	gopsutil "github.com/shirou/gopsutil/v3/process"
)

// Server is a model server that runs on this machine.
type Server struct {
	PID int
	// Args is its command line, and Dir its folder, or "" if that cannot be read.
	Args []string
	Dir  string
}

// serverName matches the programs that hold a model.
var serverName = regexp.MustCompile(`^(llama-server|llama-cli|koboldcpp|ollama runner|VLLM::|sglang::)`)

// Servers lists the model servers among the processes that can be seen.
func Servers() (servers []Server) {
	processes, _ := gopsutil.Processes() // without a process table there are none
	for _, p := range processes {
		args, _ := p.CmdlineSlice() // one that has ended has none
		if len(args) > 0 && serverName.MatchString(filepath.Base(args[0])+" "+args[min(1, len(args)-1)]) {
			dir, _ := p.Cwd()
			servers = append(servers, Server{int(p.Pid), args, dir})
		}
	}
	return servers
}
