// Stands in for an old NVIDIA driver with one card. It lacks every newer function,
// and a call to one of those ends the process.
typedef unsigned long long u64;
typedef struct { unsigned pid; u64 used; } process;
enum { SUCCESS = 0, NOT_SUPPORTED = 3 };
#define MIB 1048576ULL

int nvmlInit_v2(void) { return SUCCESS; }
const char *nvmlErrorString(int status) { return "an error"; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { __builtin_strcpy(text, "390.0"); return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { static int card; *device = &card; return SUCCESS; }
int nvmlDeviceGetName(void *device, char *text, unsigned size) { __builtin_strcpy(text, "Old Card"); return SUCCESS; }
int nvmlDeviceGetUUID(void *device, char *text, unsigned size) { return NOT_SUPPORTED; }
int nvmlDeviceGetUtilizationRates(void *device, unsigned *rates) { return NOT_SUPPORTED; }
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { *milliwatts = 180000; return SUCCESS; }
int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, u64 *bits) { *bits = 1 | 2 | 64; return SUCCESS; }

int nvmlDeviceGetMemoryInfo(void *device, u64 *sizes) {
	sizes[0] = 8000 * MIB, sizes[1] = 5000 * MIB, sizes[2] = 3000 * MIB;
	return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, process *list) {
	*count = 1;
	list[0] = (process){102, ~0ULL}; // its memory is "not available"
	return SUCCESS;
}
