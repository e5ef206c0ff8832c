package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// chooseSampling leaves the sampling to the server if the case sets any of its
// sampling flags, unless the sweep file has a sampling key.
func (p *planner) chooseSampling(c *receipts.Case) error {
	if p.Sweep.HasSampling() {
		return checkSamplingAxes(c.Axes, p.Sweep.Sampling)
	}
	c.Asked.SamplingSeed = samplingSeed(c.Argv, c.Env)
	return nil
}

// WrapperSampling returns the seed for a case's requests if only its wrapper sets sampling
// flags or variables, and otherwise nil. added is the launch's [receipts.Settings.Added].
func (p *Plan) WrapperSampling(c *receipts.Case, added string) *int {
	if p.Sweep.HasSampling() || c.Asked.SamplingSeed != nil {
		return nil
	}
	words, env := strings.Fields(added), map[string]string{}
	for _, word := range words {
		if name, value, isVariable := strings.Cut(word, "="); isVariable {
			env[name] = value
		}
	}
	return samplingSeed(slices.Concat(c.Argv, words), env)
}

// samplingSeed returns the seed that a command line gives, or 0. It returns nil if neither
// the command line nor the variables say how to sample.
func samplingSeed(argv []string, env map[string]string) *int {
	samples, seed := false, 0
	for name := range env {
		samples = samples || settings.IsSampling(name)
	}
	for i, word := range argv {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(argv) {
			value = argv[i+1]
		}
		samples = samples || settings.IsSampling(name)
		if settings.IsSeed(name) {
			// A negative seed asks for a random one, which no other launch could repeat.
			number, _ := strconv.Atoi(value)
			seed = max(number, 0)
		}
	}
	if !samples {
		return nil
	}
	return &seed
}

// checkSamplingAxes refuses an axis over a flag that every request would override.
// Its cases would all measure the same thing, under different labels.
func checkSamplingAxes(axes receipts.Axes, sent receipts.Sampling) error {
	for _, axis := range axes {
		overridden := settings.IsSeed(axis.Name)
		switch settings.WithDashes(axis.Name) {
		case "--temp", "--temperature":
			overridden = true
		case "--top-k":
			overridden = sent.TopK != nil
		case "--top-p":
			overridden = sent.TopP != nil
		case "--min-p":
			overridden = sent.MinP != nil
		}
		if overridden {
			cause := fmt.Sprintf("the axis %s has no effect, since the sampling key overrides it; remove one of them", axis.Name)
			return &dialect.Mistake{Subject: axis.Name, Cause: cause}
		}
	}
	return nil
}
