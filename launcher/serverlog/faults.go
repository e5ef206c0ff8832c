package serverlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// Fault is a failure that the log shows.
type Fault struct {
	Outcome receipts.Outcome
	receipts.Failure
}

// class is a kind of failure, and the texts that reveal it.
type class struct {
	outcome receipts.Outcome
	cause   receipts.Cause
	detail  string
	marks   []string
}

const (
	outOfMemory = 0
	// general is the class of the lines that follow a failure and do not say what it was.
	general = len(classes) - 1

	cannotLoad    = "the engine cannot load the model"
	backendFailed = "the GPU backend failed"
)

// classes are in order of rank. An allocation that fails is followed by a general
// loading error, a lost device or an abort, in no reliable order; so the most
// specific line decides, wherever it stands.
var classes = [...]class{
	outOfMemory: {receipts.OutOfMemory, "", "out of memory", []string{
		"failed: out of memory", "error: out of memory", "CUDA out of memory", "HIP out of memory", "OutOfMemoryError",
		"the resource allocation failed", "BLAS_STATUS_ALLOC_FAILED", // cuBLAS and hipBLAS, setting up on a full card
		"BlockAllocator::alloc failed", "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
		"Device memory allocation of size", "ErrorOutOfDeviceMemory", "ErrorOutOfHostMemory",
		"Insufficient Memory", "CallbackErrorOutOfMemory", "can't allocate ", "_OUT_OF_HOST_MEMORY", "_OUT_OF_DEVICE_MEMORY",
		"level_zero backend failed with error: 39", "insufficient memory", "failed to allocate ", "unable to allocate ",
		"std::bad_alloc", "Cannot allocate memory",
		"Requested preallocation size is too large", // Vulkan's limit on one buffer, which a smaller ubatch or context meets
		// vLLM and SGLang, which set aside a share of the card for their cache
		"larger than the available KV cache memory", "No available memory for the cache blocks", "that can be stored in KV cache",
		"is less than desired GPU memory utilization", "increase --mem-fraction-static",
	}},
	{receipts.Crashed, receipts.DeviceLost, "the GPU was lost", []string{
		"launch timed out and was terminated", "unspecified launch failure", "Memory access fault by GPU", "DeviceLostError",
		"ErrorDeviceLost", "because the context is lost", "prior/excessive GPU errors", "_ERROR_DEVICE_LOST",
		"GPU has fallen off the bus", "CUDA-capable device(s) is/are busy or unavailable", "uncorrectable ECC error", "GPU Hang",
	}},
	{receipts.Crashed, receipts.PortInUse, "the port was taken", []string{
		"couldn't bind", "ddress already in use", "port is already allocated",
	}},
	{receipts.Crashed, receipts.BadArgument, "the engine refused its arguments", []string{
		"error: invalid argument", "error: unknown argument", "error: invalid parameter", "error while handling argument",
		"error while handling environment variable", "the argument has been removed", "legacy speculative option",
		"unrecognized arguments:",
	}},
	{receipts.Crashed, receipts.BadArgument, "a quantized V cache needs flash attention", []string{
		"V cache quantization requires flash_attn", "quantized V cache was requested", "Quantized V cache cannot be used",
		"quantized V cache requires flash_attn",
	}},
	{receipts.Crashed, receipts.BadArgument, "splitting by tensor needs flash attention", []string{"SPLIT_MODE_TENSOR requires flash_attn"}},
	{receipts.Crashed, receipts.BadArgument, "the KV type does not suit the model's heads", []string{"does not divide n_embd_head"}},
	{receipts.Crashed, receipts.BadModel, "the model has no MTP head", []string{
		"doesn't contain MTP layers", "not a complete embedded MTP model",
	}},
	{receipts.Crashed, receipts.UnreadableModel, cannotLoad, []string{
		"invalid magic characters", "failed to read header", "failed to read key-value pairs", "not within the file bounds",
		"unknown model architecture", "unsupported model architecture", "has invalid ggml type", "wrong number of tensors",
		"error loading model: missing tensor", "error loading model: check_tensor_dims",
		"error loading model hyperparameters", "error loading model vocabulary",
	}},
	{receipts.Crashed, receipts.BadModel, cannotLoad, []string{
		"failed to open GGUF file", "gguf_init_from_file: failed to", "error loading model",
	}},
	{receipts.Crashed, "", backendFailed, []string{
		"CUDA error: ", "ROCm error: ", "SYCL error", "backend is in error state", "failed with status 5",
	}},
	{receipts.Crashed, "", "the engine aborted", []string{
		"GGML_ASSERT", "failed to remove sequence", "what():", "Illegal instruction",
		"error while loading shared libraries",
	}},
	{receipts.Crashed, "", "the engine failed", []string{
		"terminate called", ": fatal error", ": CUDA error", "failed to initialize the context", "failed to create context",
		"failed to create_context", "failed to load model", "failed to decode", "Compute error",
	}},
}

// notImplemented is how an engine says that it lacks a combination of model, backend and flags.
var notImplemented = regexp.MustCompile(`(?i)not (yet )?(implemented|supported)|does(n't| not) support|\bunsupported\b|cannot run the operation`)

// fault returns the class's failure, as one of its lines shows it.
func (c class) fault(line string) *Fault {
	unspecific := c.outcome == receipts.Crashed && (c.cause == "" || c.cause == receipts.BadModel) && c.detail != backendFailed
	if unspecific && notImplemented.MatchString(line) {
		c = class{outcome: receipts.Unsupported, detail: "the engine does not implement this"}
	}
	return &Fault{c.outcome, receipts.Failure{Cause: c.cause, Detail: c.detail, Line: line}}
}

// warnings are lines after which the server runs, but not quite as asked. Some
// look like failures, so they are matched first.
var warnings = [...]string{
	"of pinned memory", "allocate pinned memory", "failed to mlock", "no FlashAttention vector kernel",
	"already set by user, abort", "while trying to fit params",
}

const (
	retryMark = "retrying without pipeline parallelism"
	// maxEvidence bounds the lines that a flood of faults can add to a capped log.
	maxEvidence = 200
)

var (
	namedDevice = regexp.MustCompile(`allocate (CPU|(?:CUDA|ROCm|Vulkan|SYCL|MUSA|MTL|Metal)\d*)(_\w+)? buffer`)
	hostMarks   = []string{"ggml_backend_cpu_", "ggml_aligned_malloc", "std::bad_alloc", "Cannot allocate memory", "ErrorOutOfHostMemory"}
	// numberedDevice is how CUDA, and ROCm in CUDA's words, name a GPU.
	numberedDevice = regexp.MustCompile(`current device: (\d+)|on device (\d+): cudaMalloc`)
)

type faults struct {
	first     [len(classes)]string // the first line of each class since the last recovery
	device    string               // whose memory ran out
	numbered  string               // the same, from a line that gives only the GPU's number
	warned    [len(warnings)]string
	burst     burst
	recovered string
	evidence  int
	bursts    int
}

func (f *faults) read(line string) (evidence bool) {
	for i, mark := range warnings {
		if strings.Contains(line, mark) {
			evidence, f.warned[i] = f.warned[i] == "", line
			return evidence
		}
	}
	if strings.Contains(line, retryMark) {
		f.setAside()
		return f.count()
	}
	rank := slices.IndexFunc(classes[:], func(c class) bool { return containsAny(line, c.marks) })
	if rank >= 0 && f.first[rank] == "" {
		f.first[rank], evidence = line, true
	}
	begins := f.burst.read(line)
	if f.first[outOfMemory] != "" && f.device == "" {
		evidence = f.readDevice(line, rank == outOfMemory) || evidence
	}
	return evidence && f.count() || begins && f.countBurst()
}

// countBurst keeps errors of no known class from using up the room for those that have one.
func (f *faults) countBurst() bool {
	f.bursts++
	return f.bursts <= maxEvidence
}

// readDevice looks for whose memory ran out, which a later line may be the one to say.
func (f *faults) readDevice(line string, allocation bool) (found bool) {
	if allocation {
		f.device = deviceIn(line)
	}
	if f.numbered == "" && (allocation || strings.Contains(line, "current device")) {
		if match := numberedDevice.FindStringSubmatch(line); match != nil {
			if f.numbered, found = "CUDA"+match[1]+match[2], true; strings.Contains(f.first[outOfMemory], "ROCm") {
				f.numbered = "ROCm" + match[1] + match[2]
			}
		}
	}
	return found || f.device != ""
}

func (f *faults) count() bool {
	f.evidence++
	return f.evidence <= maxEvidence
}

// deviceIn returns the memory that a line about a failed allocation names, or "".
func deviceIn(line string) string {
	match := namedDevice.FindStringSubmatch(line)
	switch {
	case match != nil && (match[1] == "CPU" || match[2] == "_Host"), containsAny(line, hostMarks):
		return "host"
	case match != nil:
		return match[1]
	}
	return ""
}

// setAside sets aside the faults so far, which the server has survived.
func (f *faults) setAside() {
	if fault := f.worst(); fault != nil && f.recovered == "" {
		f.recovered = fault.Line
	}
	f.first, f.device, f.numbered, f.burst = [len(classes)]string{}, "", "", burst{}
}

func (f *faults) worst() *Fault {
	for rank, line := range f.first {
		if line == "" {
			continue
		}
		// A loader that fails to read a file has said why before it says that.
		if rank == general || classes[rank].cause == receipts.BadModel && strings.Contains(line, "failed to load model from") {
			line = cmp.Or(f.burst.first, line)
		}
		fault := classes[rank].fault(line)
		fault.Device = cmp.Or(f.device, f.numbered)
		return fault
	}
	return nil
}

// Fault returns the failure that best explains the log, or nil.
func (l *Log) Fault() *Fault { return l.faults.worst() }

// LastError returns the first of the errors with which the log ends, or nil. Unlike a
// Fault, it explains only the end of a server that failed by itself.
func (l *Log) LastError() *Fault {
	if l.faults.burst.first == "" {
		return nil
	}
	return classes[general].fault(l.faults.burst.first)
}

// Survived declares that the server works despite all that it has logged. It
// returns the first failure that it recovered from, or "", and its warnings.
func (l *Log) Survived() (recovered string, warned []string) {
	l.faults.setAside()
	return l.faults.recovered, slices.DeleteFunc(slices.Clone(l.faults.warned[:]), func(line string) bool { return line == "" })
}
