package serverlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"llamasweep/receipts"
)

func read(lines ...string) *Log {
	l := New(nil)
	for _, line := range lines {
		l.Line(line)
	}
	return l
}

// The lines of backends that the tests cannot run, as their users report them.
func TestFaults(t *testing.T) {
	const oom, lost, refused, bad = "out_of_memory  ", "crashed device_lost ", "crashed bad_argument ", "crashed bad_model "
	for lines, want := range map[string]string{
		"allocating 768.00 MiB on device 1: cudaMalloc failed: out of memory":                               oom + "CUDA1",
		"allocating 9.00 MiB on device 0: cudaMalloc failed: out of memory|failed to allocate ROCm0 buffer": oom + "ROCm0",
		"CUDA error: out of memory|  current device: 1, in function alloc":                                  oom + "CUDA1",
		"CUDA error: the resource allocation failed|  current device: 0, in function cublas_handle":         oom + "CUDA0",
		"ROCm error: out of memory|  current device: 0, in function alloc":                                  oom + "ROCm0",
		"HSA exception: MemoryRegion::BlockAllocator::alloc failed":                                         oom,
		"ggml_vulkan: Device memory allocation of size 369 failed.|failed to allocate Vulkan0 buffer":       oom + "Vulkan0",
		"Requested buffer size exceeds device buffer size limit: ErrorOutOfDeviceMemory":                    oom,
		"error: failed to allocate buffer, size = 33074.89 MiB|failed to allocate Metal buffer of size 1":   oom + "Metal",
		"Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)|failed with status 5":   oom,
		"can't allocate 2303168640 Bytes of memory on device|failed to allocate SYCL0 buffer":               oom + "SYCL0",
		"level_zero backend failed with error: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)":                   oom,
		"PI_ERROR_OUT_OF_HOST_MEMORY":                                            oom,
		"failed to allocate CUDA_Host buffer of size 9":                          oom + "host",
		"error loading model: unable to allocate backend buffer":                 oom,
		"what():  std::bad_alloc":                                                oom + "host",
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB": oom,
		"CUDA error: the launch timed out and was terminated|current device: 0":  lost,
		"CUDA error: unspecified launch failure":                                 lost,
		"Memory access fault by GPU node-1":                                      lost,
		"terminate called after throwing an instance of 'vk::DeviceLostError'":   lost,
		"decode() failed: vk::Queue::submit: ErrorDeviceLost":                    lost,
		"The CS has been cancelled because the context is lost.":                 lost,
		"Ignored (for causing prior/excessive GPU errors)":                       lost,
		"UR_RESULT_ERROR_DEVICE_LOST":                                            lost,
		"couldn't bind HTTP server socket, hostname: 127.0.0.1, port: 1":         "crashed port_in_use ",
		"couldn't bind to server socket: hostname=h port=1":                      "crashed port_in_use ",
		"error: unknown argument: -fmoe":                                         refused,
		"legacy speculative option '--draft-max' is disabled":                    refused,
		"what():  Quantized V cache cannot be used without flash attention":      refused,
		"context type MTP requested but model doesn't contain MTP layers":        bad,
		"unknown model architecture: 'new'":                                      "crashed unreadable_model ",
		"gguf_init_from_file_impl: tensor 'a' has invalid ggml type 139 (NONE)|error loading model: failed to load model from m": "crashed unreadable_model ",
		"error loading model: LLAMA_SPLIT_MODE_TENSOR not implemented for architecture 'a'":                                      "unsupported  ",
		"CUDA error: operation not supported": "crashed  ",
		"ValueError: 16 GiB KV cache is needed, which is larger than the available KV cache memory (5 GiB).":        oom,
		"ValueError: No available memory for the cache blocks.":                                                     oom,
		"ValueError: Free memory on device (9/79 GiB) on startup is less than desired GPU memory utilization (0.9)": oom,
		"RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.":                            oom,
		"backend is in error state from a previous command buffer failure":                                          "crashed  ",
		"a.c:9: GGML_ASSERT(nrc_x%4 == 0) failed":                                                                   "crashed  ",
		"quantized V cache requires flash_attn to be enabled":                                                       refused,
		"K cache type q8_0 with block size 32 does not divide n_embd_head_k=80":                                     refused,
		"ggml-vulkan.cpp:9276: Requested preallocation size is too large":                                           oom,
	} {
		evidence := strings.Split(lines, "|")
		// The general lines come before and after, as they do in real logs.
		const general = "E common_init_result: failed to create context with model 'm.gguf'"
		fault := read(slices.Concat([]string{"ggml-cuda.cu:106: CUDA error"}, evidence, []string{general, "libggml.so(+0x16)[0x7f]"})...).Fault()
		if got := fmt.Sprint(fault.Outcome, " ", fault.Cause, " ", fault.Device); got != want || fault.Line != evidence[0] {
			t.Errorf("%s: %q, from the line %q", lines, got, fault.Line)
		}
	}
}

func TestTheFirstErrorOfTheFinalBurstDecides(t *testing.T) {
	// An error that the server got past, and ordinary lines after it.
	before := "common_init: failed to read a hint|load: a|load: b|load: c|load: d|W load: this is not supported, and is left out|"
	debugger := strings.Repeat("|warning: could not find a file", 9) + "|#1 0x7f in ggml_abort ()|ptrace: Operation not permitted|[Inferior 1 detached]"
	for lines, want := range map[string]receipts.Outcome{
		"/src/ggml-rpc.cpp:700: Remote RPC server crashed" + debugger:                                              receipts.Crashed,
		"/src/meta.cpp:900: ggml op not implemented: OP" + debugger:                                                receipts.Unsupported,
		"Unsupported KV type combination for head_size 64|fattn.cu:9: fatal error" + debugger:                      receipts.Unsupported,
		"rocBLAS error: Cannot read a.dat|List of files :" + strings.Repeat(`|"b.dat"`, 20):                        receipts.Crashed,
		"0.00.1 E init: the adapter is for another model|srv main: cleaning up|E main: failed to load model":       receipts.Crashed,
		"gguf_init: tensor 'a' is odd, error|error loading model: llama_model_loader: failed to load model from m": receipts.Crashed,
		"KeyError: 'rope'|Traceback:|raise RuntimeError(|RuntimeError: Engine core initialization failed.":         receipts.Crashed,
	} {
		l := read(strings.Split(before+lines, "|")...)
		first, _, _ := strings.Cut(lines, "|")
		if fault := cmp.Or(l.Fault(), l.LastError()); fault == nil || fault.Line != first || fault.Outcome != want {
			t.Errorf("%s: got %+v", first, fault)
		}
	}
	if fault := read(strings.Split(before+"main: exiting due to model loading error", "|")...).LastError(); fault != nil {
		t.Errorf("a log that lost its cause gives %+v", fault)
	}
}

func TestLatentCacheTypes(t *testing.T) {
	for rest, want := range map[string]string{"kv^T: not used": "q8_0 ", "kv^T (f16): 9.00 MiB": "q8_0 f16"} {
		got := read("llama_init_from_model: KV self size  = 18.00 MiB, c^KV (q8_0): 9.00 MiB, " + rest).Loaded().Settings
		if got.KType+" "+got.VType != want {
			t.Errorf("%s: got %+v", rest, got)
		}
	}
}

func TestRecoveredFailuresDecideNothing(t *testing.T) {
	const failed = "allocating 9.00 MiB on device 1: cudaMalloc failed: out of memory"
	l := read(
		"failed to allocate 1900,00 MiB of pinned memory: out of memory", "warning: failed to mlock 9-byte buffer: Cannot allocate memory",
		"tensor_buft_overrides already set by user, abort", failed, "compute buffer allocation failed, retrying without pipeline parallelism",
	)
	if fault := l.Fault(); fault != nil {
		t.Errorf("got %+v", fault)
	}
	l.Line("failed to allocate CPU buffer of size 9")
	if recovered, warned := l.Survived(); recovered != failed || len(warned) != 3 {
		t.Errorf("recovered from %q, warned %q", recovered, warned)
	}
	l.Line("a.c:9: GGML_ASSERT(x) failed")
	if fault := l.Fault(); fault.Outcome != receipts.Crashed || fault.Device != "" {
		t.Errorf("got %+v", fault)
	}
}

const gpuLog = `ggml_cuda_init: found 1 CUDA devices:
load_tensors: loading model tensors, this can take a while...
load_tensors: offloaded 25/25 layers to GPU
load_tensors:        CUDA0 model buffer size =     0.00 MiB
llama_context: n_ctx         = 262144
llama_kv_cache: size = 9.00 MiB ( 9 cells), K (f16): 1.00 MiB, V (f16): 1.00 MiB
sched_reserve:      CUDA0 compute buffer size =   300.00 MiB
load_tensors: loading model tensors, this can take a while...
load_tensors: offloaded 20/25 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   100.00 MiB
load_tensors:        CUDA0 model buffer size =  8000.00 MiB
llama_context: n_ctx         = 16384
llama_context: n_batch       = 2048
llama_context: n_ubatch      = 1024
llama_context: flash_attn    = auto
llama_kv_cache: size = 9.00 MiB ( 9 cells), K (q8_0): 1.00 MiB, V (q4_0): 1.00 MiB
sched_reserve: Flash Attention was auto, set to disabled
sched_reserve:      CUDA0 compute buffer size =   300.00 MiB
srv    load_model: loading draft model 'd.gguf'
load_tensors: offloaded 3/3 layers to GPU
llama_context: n_ubatch      = 512
srv    load_model: initializing slots, n_slots = 1
slot   load_model: id  0 | task -1 | new slot, n_ctx = 16384`

const forkLog = `INFO [ main] system info | tid="1" n_threads=14 n_threads_batch=-1
llm_load_tensors: offloaded 81/81 layers to GPU
llm_load_tensors:        CPU buffer size =     6.58 MiB
llama_init_from_model: n_ctx         = 1024
llama_init_from_model: flash_attn    = 1
llama_init_from_model: KV self size  =    1.00 MiB, K (f16):    0.50 MiB, V (f16):    0.50 MiB
llama_init_from_model:        CPU compute buffer size =     0.70 MiB
INFO [ init] initializing slots | tid="1" n_slots=2
INFO [ init] new slot | tid="1" id_slot=0 n_ctx_slot=512
llama_init_from_model: n_ctx         = 512`

const newerLog = `I cmn  common_param: system_info: n_threads = 2 (n_threads_batch = 2) / 8
I llama_context: n_ctx                 = 1024
I llama_context: flash_attn            = auto
I llama_kv_cache:        CPU KV buffer size =     0.50 MiB
I llama_memory_recurrent:        CPU RS buffer size =     3.25 MiB
W resolve_fused_ops: Flash Attention not supported, set to disabled
I resolve_fused_ops: Lightning Indexer enabled
I sched_reserve:        CPU compute buffer size =     7.07 MiB
I llama_kv_cache:        CPU KV buffer size =     0.25 MiB
I srv    load_model: initializing, n_slots = 4, n_ctx_slot = 1024, kv_unified = 'true'`

func TestNewerUpstream(t *testing.T) {
	l := read(strings.Split(newerLog+"\nI srv    operator(): operator(): cleaning up before exit...", "\n")...)
	select {
	case <-l.Quitting():
	default:
		t.Error("the server was not seen to quit")
	}
	if state := receipts.Or(l.Loaded().StateMiB, 0); state != 3.75 {
		t.Errorf("the state has %v MiB", state)
	}
	if l.Line("E srv load_model: failed to create_context with model 'm'"); l.Fault() == nil {
		t.Error("a failed draft context is no fault")
	}
}

func TestCheckpointsCopyOnlyRecurrentAndWindowedLayers(t *testing.T) {
	loaded := read(
		"llama_context: n_ctx = 4096",
		"llama_kv_cache_iswa: creating non-SWA KV cache, size = 4096 cells",
		"llama_kv_cache: CPU KV buffer size = 100.00 MiB",
		"llama_kv_cache_iswa: creating     SWA KV cache, size = 768 cells",
		"llama_kv_cache: CPU KV buffer size = 20.00 MiB",
		"llama_memory_recurrent: CPU RS buffer size = 3.00 MiB",
	).Loaded()
	if state, checkpoint := receipts.Or(loaded.StateMiB, 0), receipts.Or(loaded.CheckpointMiB, 0); state != 123 || checkpoint != 23 {
		t.Errorf("the state has %v MiB, and a checkpoint %v", state, checkpoint)
	}
}

func TestLoaded(t *testing.T) {
	for log, want := range map[string]string{
		gpuLog:   `{"context":16384,"slot_context":16384,"slots":1,"batch":2048,"ubatch":1024,"k_type":"q8_0","v_type":"q4_0","flash_attn":"off","gpu_layers":20,"gpu_weights_mib":8000}`,
		newerLog: `{"context":1024,"slot_context":1024,"slots":4,"flash_attn":"off","threads":2}`,
		forkLog:  `{"context":1024,"slot_context":512,"slots":2,"k_type":"f16","v_type":"f16","flash_attn":"on","gpu_layers":0,"threads":14}`,
		"hello":  `{}`,
	} {
		loaded := read(strings.Split(log, "\n")...).Loaded()
		if got, _ := json.Marshal(loaded.Settings); string(got) != want || loaded.GPUBuild != (log == gpuLog) || loaded.Drafts != (log == gpuLog) {
			t.Errorf("got %s, %+v\nwant %s", got, loaded, want)
		}
	}
}

func TestProgress(t *testing.T) {
	for format, advances := range map[string]bool{
		"slot update_slots: id 0 | task 0 | prompt processing progress, n_tokens = %d": true,
		"slot update_slots: id 0 | task 0 | cached n_tokens = %d, memory_seq_rm":       true,
		`INFO [ batch_pending_prompt] kv cache rm [p0, end) | id_task=1 p0=%d`:         true,
		"Loading shards: %d%% done":                                       true,
		"0.00.%d I srv  log_server_r: request: GET /health 127.0.0.1 503": false,
		"0.00.%d W still at n_tokens = 512":                               false,
		"retry %d of many":                                                false,
	} {
		l := read(fmt.Sprintf(format, 10))
		before := l.Progress()
		if l.Line(fmt.Sprintf(format, 20)); l.Progress() > before != advances {
			t.Errorf("%s: want %v", format, advances)
		}
	}
	l := New(nil)
	for _, dots := range []string{".", "..", "..", "..srv"} {
		l.Partial([]byte(dots))
	}
	if l.Progress() != 2 {
		t.Errorf("two dots counted as %d", l.Progress())
	}
}

func FuzzLog(f *testing.F) {
	f.Add(gpuLog + "\nCUDA error: out of memory\ncurrent device: 0\n" + retryMark)
	f.Add(forkLog + "\n...5%\nfailed to allocate CPU buffer")
	f.Fuzz(func(t *testing.T, text string) {
		l := New([]string{"a(", "b+"})
		var kept []string
		for line := range strings.SplitSeq(text, "\n") {
			if l.Partial([]byte(line)); l.Line(line) {
				kept = append(kept, line)
			}
		}
		if fault := l.Fault(); fault != nil && len(kept) < maxEvidence && !slices.Contains(kept, fault.Line) {
			t.Errorf("the deciding line %q was not kept", fault.Line)
		}
		if l.Survived(); l.Fault() != nil {
			t.Error("a fault outlived the recovery")
		}
	})
}
