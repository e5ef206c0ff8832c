//go:build slurm

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"llamasweep/receipts/ledger"
)

const clusterSweep = `matrix: {context: 8k, kv: [f16, q8_0], ubatch: [128, 256, 512, 1024]}
probes: {speed: {depths: [1k, 2k, 4k], generate: 32, repeats: 2}}
slurm: {partition: loopback, time: "20", options: [--comment, 'it''s "#1" \ $(touch spliced)']}
`

func TestSlurm(t *testing.T) {
	w := newWorkspace(t, clusterSweep)
	startCluster(t)
	submit := func(folder string, workers int) (job string) {
		return regexp.MustCompile(`job (\d+)`).FindStringSubmatch(w.run("run", "s.yaml", "--out", folder, "--slurm", fmt.Sprint("--workers=", workers)))[1]
	}
	drain := func() {
		w.await("the queue to empty", func() bool { return slurmSays(w, "squeue", "--noheader") == "" })
	}
	// timed returns the time from a sweep's first row to its last.
	timed := func(folder string, workers int) time.Duration {
		submit(folder, workers)
		drain()
		return w.span(folder)
	}
	alone, together := timed("alone", 1), timed("together", 2)
	w.checkSame("together", "alone")
	t.Logf("one worker took %s and two took %s: %.2f times as fast", alone, together, alone.Seconds()/together.Seconds())

	job := submit("s.results", 2)
	if comment := slurmSays(w, "squeue", "--noheader", "--jobs", job+"_1", "--format=%k"); comment != `it's "#1" \ $(touch spliced)` {
		t.Errorf("an option reached Slurm as %q", comment)
	}
	total := len(w.measured("alone"))
	w.await("half the sweep", func() bool { return len(w.measured("s.results")) >= total/3 })
	slurmSays(w, "scancel", job+"_2")
	drain()
	status := w.run("status", "s.yaml")
	for _, want := range []string{job + `_1 +COMPLETED`, job + `_2 +CANCELLED`, `\d pending`} {
		if !regexp.MustCompile(want).MatchString(status) {
			t.Fatalf("status lacks %q:\n%s", want, status)
		}
	}

	submit("s.results", 3)
	submit("s.results", 2) // it must wait for the one before, and then find nothing to do
	drain()
	w.checkSame("s.results", "alone")
	w.awaitNoProcess()
}

func slurmSays(w workspace, argv ...string) string {
	w.Helper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		w.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return strings.TrimSpace(string(out))
}

// startCluster runs a controller and two nodes on loopback until the test ends.
func startCluster(t *testing.T) {
	w := workspace{t, t.TempDir()}
	host, err := os.Hostname()
	w.must(err)
	host, _, _ = strings.Cut(host, ".")
	me, err := user.Current()
	w.must(err)
	port := func() int {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		w.must(err)
		defer listener.Close()
		return listener.Addr().(*net.TCPAddr).Port
	}
	settings := []string{
		"ClusterName=llamasweep", "SlurmUser=" + me.Username, "SlurmdUser=" + me.Username,
		"SlurmctldHost=" + host + "(127.0.0.1)", fmt.Sprint("SlurmctldPort=", port()),
		"CommunicationParameters=NoInAddrAny,NoCtldInAddrAny", "AuthInfo=socket=" + w.path("munge.sock"),
		"StateSaveLocation=" + w.path("state"), "SlurmdSpoolDir=" + w.path("spool-%n"),
		"SlurmctldPidFile=" + w.path("controller.pid"), "SlurmdPidFile=" + w.path("%n.pid"),
		// No plugin that would touch the machine's cgroups.
		"ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "JobAcctGatherType=jobacct_gather/none",
		"SlurmdParameters=config_overrides", "SchedulerParameters=batch_sched_delay=0,sched_interval=1", "MailProg=/bin/true",
	}
	for _, node := range []string{"left", "right"} {
		settings = append(settings, fmt.Sprintf("NodeName=%s NodeHostname=%s NodeAddr=127.0.0.1 Port=%d CPUs=1", node, host, port()))
	}
	w.write("slurm.conf", strings.Join(settings, "\n")+"\nPartitionName=loopback Nodes=left,right State=UP\n")
	t.Setenv("SLURM_CONF", w.path("slurm.conf"))
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")

	daemon := func(argv ...string) {
		var log strings.Builder
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
		if err := cmd.Start(); err != nil {
			t.Fatalf("%v; run make test-slurm", err)
		}
		t.Cleanup(func() {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			if _ = cmd.Wait(); t.Failed() {
				t.Logf("%q:\n%s", argv, &log)
			}
		})
	}
	slurmSays(w, "mungekey", "--create", "--keyfile="+w.path("munge.key"))
	daemon("munged", "--foreground", "--force", "--key-file="+w.path("munge.key"), "--socket="+w.path("munge.sock"),
		"--pid-file="+w.path("munge.pid"), "--seed-file="+w.path("munge.seed"))
	w.await("munged", func() bool { _, err := os.Stat(w.path("munge.sock")); return err == nil })
	daemon("slurmctld", "-D")
	daemon("slurmd", "-D", "-N", "left")
	daemon("slurmd", "-D", "-N", "right")
	w.await("both nodes", func() bool {
		out, _ := exec.Command("sinfo", "--noheader", "--format=%D %T").Output()
		return string(out) == "2 idle\n"
	})
}

// span is the time from a results folder's first row to its last.
func (w workspace) span(folder string) time.Duration {
	chains, err := ledger.Read(w.path(folder))
	w.must(err)
	var times []time.Time
	for _, chain := range chains {
		times = append(times, chain.Rows[0].Time, chain.Rows[len(chain.Rows)-1].Time)
	}
	return slices.MaxFunc(times, time.Time.Compare).Sub(slices.MinFunc(times, time.Time.Compare))
}
