package matrices

import (
	"errors"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
)

// keyRule is what the sweep file allows for a key, beyond the syntax of its type.
type keyRule struct {
	required bool
	// byDefault is the value, in YAML, when the key is absent.
	byDefault string
	// least and most bound a number, or the length of a list. A most of 0 leaves it to mostOf.
	least, most float64
	// oneOf lists the only valid strings.
	oneOf []string
	// doc is the description in the JSON Schema.
	doc string
}

// keyRules holds the rules of each section of the file, by the type that it is read
// into. A section's keys are the JSON names of that type's fields. A key that is not
// listed here is optional, and zero when absent, so a new probe needs no entry.
var keyRules = map[reflect.Type]map[string]keyRule{
	reflect.TypeFor[Sweep](): {
		"title":       {doc: "The heading of the report, in place of the file's name."},
		"notes":       {doc: "Plain text that the report shows under its heading."},
		"model":       {doc: "The GGUF file, or its first shard."},
		"draft_model": {doc: "A draft model or a separate MTP head, loaded only when drafting."},
		"engines":     {doc: "The servers to compare, by name. The first is the baseline."},
		"args":        {doc: "Flags for every case."},
		"env":         {doc: "Variables for every server."},
		"matrix":      {doc: "Axes and their values. Every combination is a case."},
		"exclude":     {doc: "Expressions that remove cases from the matrix."},
		"include":     {doc: "Hand-picked cases."},
		"rounds":      {byDefault: "1", least: 1, most: 1000, doc: "Launches of each case, interleaved."},
		"guards":      {doc: "Limits that end a case. Write off to lift one."},
		"goal":        {doc: "What the best case is best at."},
		"hooks":       {doc: "Shell text to run around the sweep and around each launch."},
		"alongside":   {doc: "Shell text of a co-tenant that runs during the probes."},
		"from":        {doc: "The script or config that the sweep was written around, for export --format patch."},
		"slurm":       {doc: "Options for sbatch."},
	},
	reflect.TypeFor[Engine](): {
		"command":     {doc: "The program, after any wrapper."},
		"binary":      {doc: "The file that identifies the engine, when a wrapper hides it."},
		"args":        {doc: "Flags for this engine, after the top-level ones."},
		"env":         {doc: "Variables for this engine."},
		"draft_args":  {doc: "Flags added only when drafting."},
		"model":       {doc: "Replaces the top-level model."},
		"draft_model": {doc: "Replaces the top-level draft model."},
		"matrix":      {doc: "Axes that replace or add to the top-level ones."},
		"flags":       {doc: "This engine's flags for axes of your own; {} is the value."},
		"api":         {byDefault: "llama", oneOf: []string{"llama", "openai"}, doc: "What the server speaks."},
		"url":         {doc: "A running server, probed without being launched."},
		"api_key":     {doc: "The server's key, best written as $NAME."},
		"stop":        {doc: "A command that stops the server, for containers."},
		"defaults":    {byDefault: "pinned", oneOf: []string{"pinned", "native"}, doc: "native keeps the engine's own defaults."},
		"expect_log":  {doc: "Text that the server's log must hold."},
		"source":      {doc: "Builds the engine from a git repository."},
	},
	reflect.TypeFor[Source](): {
		"repo":        {required: true, doc: "A git URL or folder."},
		"ref":         {byDefault: "HEAD", least: 1, doc: "A branch, tag or commit, or a list of them."},
		"patch":       {doc: "A patch to apply."},
		"allow_paths": {doc: "The only paths that the patch may touch."},
		"build":       {required: true, doc: "Shell text that builds the checkout."},
		"binary":      {doc: "The built server, relative to the checkout."},
		"digest":      {doc: "Shell text that prints the digest of a built image."},
	},
	reflect.TypeFor[Hooks](): {
		"before":      {doc: "Runs once, before the first launch."},
		"after":       {doc: "Runs once at the end, however the run ends."},
		"before_case": {doc: "Runs before each launch."},
		"after_case":  {doc: "Runs after each launch."},
	},
	reflect.TypeFor[Slurm](): {
		"options": {doc: "Any other options of sbatch."},
	},
	reflect.TypeFor[receipts.SpeedProbe](): {
		"generate": {byDefault: "128", least: 2},
		"repeats":  {least: 1, most: 1000},
		"prefill":  {oneOf: []string{"sampled", "ladder", "fresh"}},
	},
	reflect.TypeFor[receipts.RetrievalProbe](): {"repeats": {most: 1000}, "facts": {most: 1000}},
	reflect.TypeFor[receipts.LoadProbe]():      {"repeats": {most: 1000}},
	reflect.TypeFor[receipts.TasksProbe]():     {"limit": {most: 1_000_000}},
	// These are passed on, and cost nothing.
	reflect.TypeFor[receipts.Sampling](): {"seed": {most: math.MaxInt64}, "top_k": {most: math.MaxInt32}},
	reflect.TypeFor[receipts.CommandProbe](): {
		"run":       {required: true, least: 1, doc: "The program and its arguments. {AXIS}, {model}, {engine_dir}, {url} and {artifacts} are filled in."},
		"server":    {doc: "Run it against the case's server, and not in its place."},
		"metric":    {doc: "The field that holds a row's figure. Without one, the program's own run time is recorded."},
		"better":    {byDefault: "lower", oneOf: []string{"lower", "higher"}, doc: "The way in which the metric improves."},
		"workload":  {byDefault: "workload", least: 1, doc: "The fields that together name a row's workload."},
		"solution":  {doc: "The field that names what was tried on the workload; solution, if rows have it."},
		"status":    {doc: "The field that says whether a row passed; status, if rows have it."},
		"passed":    {byDefault: "[passed, pass, ok, success, true]", least: 1, doc: "The statuses that mean that it did."},
		"error":     {doc: "The field that says why it did not; the first whose name begins with error, if rows have one."},
		"artifacts": {doc: "Files that it writes, to be kept with the results. They may hold * and placeholders."},
	},
	reflect.TypeFor[receipts.BenchProbe](): {
		"prompt":   {byDefault: "512", doc: "The tokens to prefill; 0 for no such test."},
		"generate": {byDefault: "128", doc: "The tokens to generate; 0 for no such test."},
		"depths":   {byDefault: "0", least: 1, doc: "The tokens already in the context when a test begins."},
		"repeats":  {byDefault: "3", least: 1, most: 1000},
		"args":     {doc: "More flags for llama-bench."},
	},
	reflect.TypeFor[receipts.Goal](): {
		"maximize":     {oneOf: goals.Maximizable()},
		"conversation": {doc: "Ranks by the time of a turn, with the cache working as it will in service."},
		"streams":      {least: 1, most: 256, doc: "The requests that run at once, for throughput; 8 unless set."},
	},
	reflect.TypeFor[receipts.Conversation](): {
		"start":    {byDefault: "8k", doc: "The tokens that each chat holds before its first turn."},
		"turn":     {byDefault: "1k", least: 1, doc: "The tokens that each turn adds."},
		"generate": {byDefault: "256", least: 2, doc: "The tokens of each answer."},
		"turns":    {byDefault: "4", least: 1, most: 1000},
		"streams":  {byDefault: "1", least: 1, most: 64, doc: "The chats that go on at once."},
	},
}

// checkSection refuses keys that contradict each other, given a pointer to a section.
func checkSection(section any) error {
	switch s := section.(type) {
	case *Engine:
		return checkEngine(s)
	case *Source:
		return checkSource(s)
	case *receipts.CommandProbe:
		if !s.Server && strings.Contains(strings.Join(s.Run, " "), "{url}") {
			return errors.New("run has {url}, which needs server: true")
		}
	case *receipts.BenchProbe:
		if s.Prompt == 0 && s.Generate == 0 {
			return errors.New("prompt and generate are both 0, so there is nothing to measure")
		}
	}
	return checkTokensAtOnce(section)
}

func checkEngine(e *Engine) error {
	if e.URL == "" {
		return checkLaunchedEngine(e)
	}
	if address, err := url.Parse(e.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("url must look like http://127.0.0.1:8080")
	}
	if len(e.Command) > 0 || e.Source != nil {
		return errors.New("an engine with a url is never launched; remove either the url or the command and source")
	}
	return nil
}

func checkLaunchedEngine(e *Engine) error {
	if len(e.Command) == 0 && (e.Source == nil || e.Source.Binary == "") {
		return errors.New("needs a command, a url, or a source with a binary")
	}
	if len(e.Command) == 0 || e.Source == nil {
		return nil
	}
	placeholders := placeholdersIn(e.Command)
	runsBinary := e.Source.Binary != "" && slices.Contains(placeholders, "binary")
	runsImage := e.Source.Digest != "" && slices.Contains(placeholders, "digest")
	if !runsBinary && !runsImage {
		return errors.New("its command would not run what is built; put {binary} or {digest} in it, whichever the source gives")
	}
	return nil
}

// checkSource refuses a source whose product cannot be identified.
func checkSource(s *Source) error {
	if s.Binary == "" && s.Digest == "" {
		return errors.New("needs binary (the built server) or digest (a command that prints an image's digest)")
	}
	return nil
}
