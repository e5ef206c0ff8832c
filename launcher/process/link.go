package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// link is our side of a supervisor's pipes.
type link struct {
	pid             int
	orders, reports *os.File
	output          *pipeReader
	stdout          *pipeReader // nil if standard output goes to the log
	stdoutErr       error
}

// startSupervisor starts a supervisor, which waits for its order.
func startSupervisor(stdout io.Writer) (*link, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	var readers, writers [4]*os.File
	const orders, reports, output, results = 0, 1, 2, 3
	defer func() { // whatever the link has not taken
		for i := range readers {
			readers[i].Close()
			writers[i].Close()
		}
	}()
	for i := range readers {
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	cmd := exec.Cmd{
		Path: program, Args: []string{supervisorName}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		ExtraFiles: []*os.File{readers[orders], writers[reports], writers[output], writers[output], readers[output]},
	}
	if stdout != nil {
		cmd.ExtraFiles[stdoutFD-ordersFD] = writers[results]
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // its reports say more than its status

	l := &link{pid: cmd.Process.Pid, orders: writers[orders], reports: readers[reports], output: newPipeReader(readers[output])}
	writers[orders], readers[reports], readers[output] = nil, nil, nil
	if stdout != nil {
		l.stdout, readers[results] = newPipeReader(readers[results]), nil
		l.stdout.follow(func(data []byte) {
			if l.stdoutErr == nil {
				_, l.stdoutErr = stdout.Write(data)
			}
		})
	}
	return l, nil
}

// close lets the supervisor go, and returns any error in passing on standard output.
func (l *link) close() error {
	if l.stdout != nil {
		l.stdout.close()
	}
	return errors.Join(l.stdoutErr, l.orders.Close(), l.reports.Close())
}
