package receipts

// UnnamedHost is the host of imported results whose machine is known only by its hardware.
// Further such machines have a number after it.
const UnnamedHost = "imported"

// Machine is where a run took place.
type Machine struct {
	Host   string `json:"host"`
	BootID string `json:"boot_id,omitempty"`
	// Kind is equal for machines whose numbers may be pooled: a hash of the
	// processor, the memory and the GPUs in use.
	Kind   string  `json:"kind"`
	OS     string  `json:"os"`
	Kernel string  `json:"kernel,omitempty"`
	CPU    string  `json:"cpu"`
	Cores  int     `json:"cores"` // physical
	RAMMiB float64 `json:"ram_mib"`
	// RAMLimitMiB is set inside a cgroup or a Slurm job that may use less.
	RAMLimitMiB *float64 `json:"ram_limit_mib,omitempty"`
	GPUs        []GPU    `json:"gpus,omitempty"`
}

// HasGPU reports whether servers can use a GPU. That of Apple silicon is not among GPUs.
func (m Machine) HasGPU() bool { return len(m.GPUs) > 0 || m.OS == "darwin/arm64" }

// Driver is that of the machine's first GPU, or "" if there is none or it is unknown.
func (m Machine) Driver() string {
	if len(m.GPUs) == 0 {
		return ""
	}
	return m.GPUs[0].Driver
}

// GPU is one card that servers can see.
type GPU struct {
	Name    string   `json:"name"`
	UUID    string   `json:"uuid,omitempty"`
	Driver  string   `json:"driver,omitempty"`
	VRAMMiB *float64 `json:"vram_mib,omitempty"`
	Unified bool     `json:"unified,omitempty"` // shares the host's RAM
	// ReservedMiB is what the driver keeps for itself. Where it is known, it is
	// left out of the figures for memory in use.
	ReservedMiB *float64 `json:"reserved_mib,omitempty"`
}

// Free is the memory free at one moment.
type Free struct {
	RAMMiB  *float64   `json:"ram_mib,omitempty"`
	VRAMMiB []*float64 `json:"vram_mib,omitempty"` // in the order of Machine.GPUs
}

// Usage sums up the samples of a launch or of one measurement. "The server" is
// its whole process tree, and that of any co-tenant.
type Usage struct {
	// PeakVRAMMiB is the server's own, over all GPUs; PeakBoardMiB is everyone's.
	PeakVRAMMiB  *float64 `json:"peak_vram_mib,omitempty"`
	PeakBoardMiB *float64 `json:"peak_board_mib,omitempty"`
	// PeakRSSMiB counts memory-mapped weights; PeakRAMMiB leaves them out.
	PeakRSSMiB *float64 `json:"peak_rss_mib,omitempty"`
	PeakRAMMiB *float64 `json:"peak_ram_mib,omitempty"`
	// MinFreeVRAMMiB is that of the fullest GPU in use.
	MinFreeVRAMMiB *float64 `json:"min_free_vram_mib,omitempty"`
	MinFreeRAMMiB  *float64 `json:"min_free_ram_mib,omitempty"`
	// PeakGTTMiB is the host RAM that AMD GPUs took. It is never part of a sum with VRAM.
	PeakGTTMiB    *float64 `json:"peak_gtt_mib,omitempty"`
	PeakSwapMiB   *float64 `json:"peak_swap_mib,omitempty"`
	PeakCgroupMiB *float64 `json:"peak_cgroup_mib,omitempty"` // page cache included
	MajorFaults   *float64 `json:"major_faults,omitempty"`
	DiskReadMiB   *float64 `json:"disk_read_mib,omitempty"`

	// The rest describe the GPUs in use as a whole, whoever else uses them.
	EnergyJoules *float64 `json:"energy_j,omitempty"`
	MeanWatts    *float64 `json:"mean_power_w,omitempty"`
	MaxCelsius   *float64 `json:"max_temperature_c,omitempty"`
	MinClockMHz  *float64 `json:"min_clock_mhz,omitempty"`
	// Throttling names whatever held the clocks down, the power cap included.
	Throttling []string `json:"throttling,omitempty"`
}

// Sample is one line of a launch's series.
type Sample struct {
	Seconds     float64  `json:"t"` // since the launch began
	VRAMMiB     *float64 `json:"vram_mib,omitempty"`
	BoardMiB    *float64 `json:"board_mib,omitempty"`
	RSSMiB      *float64 `json:"rss_mib,omitempty"`
	RAMMiB      *float64 `json:"ram_mib,omitempty"`
	FreeRAMMiB  *float64 `json:"free_ram_mib,omitempty"`
	FreeVRAMMiB *float64 `json:"free_vram_mib,omitempty"`
	GTTMiB      *float64 `json:"gtt_mib,omitempty"`
	SwapMiB     *float64 `json:"swap_mib,omitempty"`
	CgroupMiB   *float64 `json:"cgroup_mib,omitempty"`
	// MajorFaults and DiskReadMiB count from the start of the launch.
	MajorFaults *float64 `json:"major_faults,omitempty"`
	DiskReadMiB *float64 `json:"disk_read_mib,omitempty"`
	// These cost more to read, so only some samples have them.
	Watts    *float64 `json:"power_w,omitempty"`
	Celsius  *float64 `json:"temperature_c,omitempty"`
	ClockMHz *float64 `json:"clock_mhz,omitempty"`
}

// Guards are a sweep's limits. Zero switches one off.
type Guards struct {
	MinFreeVRAM   MiB     `json:"min_free_vram,omitempty"`
	MaxVRAM       MiB     `json:"max_vram,omitempty"`
	MinFreeRAM    MiB     `json:"min_free_ram,omitempty"`
	MaxRAM        MiB     `json:"max_ram,omitempty"`
	StallTimeout  Seconds `json:"stall_timeout,omitempty"`
	LoadTimeout   Seconds `json:"load_timeout,omitempty"`
	QuietTimeout  Seconds `json:"quiet_timeout,omitempty"`
	MinDecodeTPS  float64 `json:"min_decode_tps,omitempty"`
	MinPrefillTPS float64 `json:"min_prefill_tps,omitempty"`
}

// Breach is a broken guard. Limit and Value are in the guard's unit.
type Breach struct {
	Guard string  `json:"guard"` // its key in the sweep file
	Limit float64 `json:"limit"`
	Value float64 `json:"value"`
}
