package launcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/launcher/address"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/launcher/serverlog"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// SettingsCheck is what a server really runs, and whether that is what was asked.
type SettingsCheck struct {
	Effective receipts.Settings
	// StateMiB and CheckpointMiB are those of [receipts.Ready], if the log gives them.
	StateMiB, CheckpointMiB *float64
	Notes                   []string
	// Failure is set if the case is invalid: it runs, but not as asked.
	Failure *receipts.Failure
}

// Reported is what a server says of itself over HTTP. It outranks the log, whose words change.
type Reported struct {
	SlotContext, Slots *int
	ModelPath          string
}

// maxLogDelay is how long the log may lag behind an answer. A thread of the server writes
// it, and a container's client, ssh or tee may pass it on. A log that a wrapper sends
// elsewhere costs each launch this much.
const maxLogDelay = 2 * time.Second

// CheckSettings gathers what the server reported, what its log says and what its process
// was given, and checks them against the case. Call it after the first
// token, which shows that the server survived any failure logged so far.
func (s *Server) CheckSettings(ctx context.Context, reported Reported) SettingsCheck {
	s.answered = true
	if s.command.engine.launchesLlama() {
		wait.Until(ctx, maxLogDelay, time.Millisecond, func() bool { return s.logged().Complete })
	}
	var loaded serverlog.Loaded
	var recovered string
	var warnings []string
	s.Observed(func() {
		loaded = s.facts.Loaded()
		recovered, warnings = s.facts.Survived()
	})
	check := s.checkLog(loaded, reported)
	s.checkProcess(&check, reported)
	if s.escape != nil {
		return SettingsCheck{Effective: check.Effective, Failure: new(*s.escape)}
	}
	if s.command.engine.launchesLlama() && (!loaded.Complete || loaded.Settings.Ubatch == nil) {
		check.Notes = append(check.Notes, "the log did not show all the settings in time, so batches, KV types, flash attention and GPU layers are unproved")
		if check.Failure == nil {
			s.unproved = &reported
		}
	}
	if recovered != "" {
		check.Notes = append(check.Notes, "degraded: the server carried on after: "+s.Quote(recovered))
	}
	for _, line := range warnings {
		check.Notes = append(check.Notes, "the server warned: "+s.Quote(line))
	}
	return check
}

// RecheckSettings returns what the rest of the log shows to be wrong, if CheckSettings
// passed the case on a part of it. Call it after Stop.
func (s *Server) RecheckSettings() *receipts.Failure {
	if s.unproved == nil {
		return nil
	}
	return s.checkLog(s.logged(), *s.unproved).Failure
}

// checkLog checks what the server logged and reported against the case.
func (s *Server) checkLog(loaded serverlog.Loaded, reported Reported) SettingsCheck {
	check := compareSettings(s.command.Case.Asked, loaded, reported, s.needsGPU(loaded))
	if s.command.chose(settings.Context) {
		check.checkLargerContext(s.command.Case.Asked)
	}
	// Inside a container, or a script that has to be told to stop one, that is as it must be.
	if host, _ := s.command.engine.listenHost(); loaded.Exposed != "" && host == address.Loopback && len(s.command.stop) == 0 {
		check.fail(loaded.Exposed, "it listens on every address, not on loopback; remove the --host that its wrapper adds")
	}
	if check.Failure != nil {
		check.Failure.Line = s.Quote(check.Failure.Line)
	}
	return check
}

// checkProcess checks the process that answers on the launch's port, and the model that it loaded.
func (s *Server) checkProcess(check *SettingsCheck, reported Reported) {
	var server *process.Listener
	if s.wrapped() {
		server = s.listener()
	}
	if server != nil && s.hasEscaped(server) {
		s.escape = escapeFailure(server, false)
		return
	}
	e, dir := s.command.engine, ""
	// A proxy or a tunnel may carry the server's arguments too, among its own.
	if e.launchesLlama() && e.identity.Container == nil && s.isOurs(server) && identity.IsServer(server.Argv[0]) {
		s.checkWrapper(check, server)
		dir = server.Dir
	}
	s.checkModel(check, reported.ModelPath, dir)
}

// Shown says of each entry of Spec.ExpectLog, with its secrets replaced, whether a line has
// matched it so far. A feature may show only at some depth, or as the server exits, so
// the answer is final only after Stop.
func (s *Server) Shown() map[string]bool {
	var missing []string
	s.Observed(func() { missing = s.facts.Missing() })
	shown := map[string]bool{}
	for _, entry := range s.command.engine.spec.ExpectLog {
		shown[secrets.Redact(entry)] = !slices.Contains(missing, entry)
	}
	return shown
}

// needsGPU reports whether the case should have its model on a GPU. A server that is told to
// choose the layers may rightly choose none, if its GPU works but is nearly full.
func (s *Server) needsGPU(loaded serverlog.Loaded) bool {
	if s.command.autoLayers && loaded.HasGPU {
		return false
	}
	hidden := slices.ContainsFunc(s.command.env.Entries, func(entry string) bool {
		return strings.HasSuffix(entry, "_VISIBLE_DEVICES=") || strings.HasSuffix(entry, "_VISIBLE_DEVICES=-1")
	})
	gpu := s.command.engine.identity.GPU
	if gpu == identity.VulkanBuild && s.command.Case.Asked.GPULayers == nil {
		gpu = identity.CPUBuild // nothing says that the GPU was meant
	}
	return s.command.offloads && !hidden && (loaded.GPUBuild || gpu.Expected())
}

func compareSettings(asked receipts.Settings, loaded serverlog.Loaded, reported Reported, needsGPU bool) SettingsCheck {
	check := SettingsCheck{Effective: loaded.Settings, StateMiB: loaded.StateMiB, CheckpointMiB: loaded.CheckpointMiB}
	got := &check.Effective
	got.SlotContext, got.Slots = cmp.Or(reported.SlotContext, got.SlotContext), cmp.Or(reported.Slots, got.Slots)
	if loaded.Drafts {
		got.Drafter = asked.Drafter
	}

	if below(got.SlotContext, asked.SlotContext) {
		check.fail(loaded.Capped, "the context per slot is %d, not %d", *got.SlotContext, *asked.SlotContext)
	}
	if differs(got.Slots, asked.Slots) {
		check.fail("", "it has %d slots, not %d", *got.Slots, *asked.Slots)
	}
	if differs(got.Threads, asked.Threads) && *asked.Threads > 0 { // 0 asks for every core
		check.fail("", "it has %d threads, not %d", *got.Threads, *asked.Threads)
	}
	check.checkBatches(asked)
	check.checkWord("the K cache", got.KType, asked.KType)
	check.checkWord("the V cache", got.VType, asked.VType)
	check.checkWord("flash attention", got.FlashAttn, asked.FlashAttn)
	check.checkGPU(asked, loaded, needsGPU)
	if asked.Drafter != "" && loaded.NoDraft != "" {
		check.fail(loaded.NoDraft, "the server switched drafting off")
	}
	return check
}

// checkWord checks a setting that is a word, unless either side leaves it open.
func (check *SettingsCheck) checkWord(what, got, asked string) {
	isOpen := func(word string) bool { return word == "" || word == "auto" }
	if !isOpen(got) && !isOpen(asked) && !strings.EqualFold(got, asked) {
		check.fail("", "%s is %s, not %s", what, got, asked)
	}
}

// contextPadding is the most that a server adds to each slot's context, in tokens.
const contextPadding = 256

func (check *SettingsCheck) checkLargerContext(asked receipts.Settings) {
	got, slots := cmp.Or(check.Effective.Context, check.Effective.SlotContext), receipts.Or(check.Effective.Slots, 1)
	if got != nil && asked.Context != nil && *got >= *asked.Context+slots*contextPadding {
		check.fail("", "the context is %d, not %d", *got, *asked.Context)
	}
}

// checkBatches allows a batch that was cut to the context, which no prompt exceeds.
func (check *SettingsCheck) checkBatches(asked receipts.Settings) {
	got := check.Effective
	if differs(got.Ubatch, asked.Ubatch) {
		check.fail("", "the ubatch is %d, not %d", *got.Ubatch, *asked.Ubatch)
	}
	switch {
	case !differs(got.Batch, asked.Batch):
	case below(got.Batch, asked.Batch) && !below(got.Batch, cmp.Or(asked.Context, got.Context)):
		check.Notes = append(check.Notes, fmt.Sprintf("the batch was cut from %d to the context, %d", *asked.Batch, *got.Batch))
	default:
		check.fail("", "the batch is %d, not %d", *got.Batch, *asked.Batch)
	}
}

func (check *SettingsCheck) checkGPU(asked receipts.Settings, loaded serverlog.Loaded, needsGPU bool) {
	switch layers := check.Effective.GPULayers; {
	case layers == nil:
	case *layers == 0 && needsGPU:
		check.fail(loaded.NoGPU, "this GPU build fell back to the CPU; to measure that, ask for 0 GPU layers")
	case *layers == 0 && loaded.HasGPU && asked.GPULayers == nil:
		check.Notes = append(check.Notes, "the server chose to put no layer on the GPU")
	case *layers == 0 && below(layers, asked.GPULayers):
		check.Notes = append(check.Notes, "GPU layers were asked for, but the engine has no GPU to use: it runs on the CPU")
	case below(layers, asked.GPULayers) && *layers < loaded.Layers-1: // builds differ on counting the output layer
		check.fail("", "%d layers are on the GPU, not %d", *layers, min(*asked.GPULayers, loaded.Layers))
	}
}

// fail adds a reason to the failure, which keeps the first line given.
func (check *SettingsCheck) fail(line, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	if check.Failure != nil {
		detail, line = check.Failure.Detail+"; "+detail, cmp.Or(check.Failure.Line, line)
	}
	check.Failure = &receipts.Failure{Detail: detail, Line: line}
}

// below and differs are false when either figure is unknown.
func below(got, asked *int) bool   { return got != nil && asked != nil && *got < *asked }
func differs(got, asked *int) bool { return got != nil && asked != nil && *got != *asked }
