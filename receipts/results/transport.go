package results

import (
	"fmt"

	"llamasweep/receipts"
)

var transportProbe = Probe{
	Item: "endpoint",
	Metrics: perItem([]Metric{
		{Name: "passed", Better: Higher, Pool: transportPassed},
		{Name: "silence_s", Unit: "s", Better: Lower, Pool: percentile(1, silenceSeconds)},
	}),
	Details:       []Detail{{"served", served}, errorDetail(transportError)},
	fault:         transportFault,
	itemPlace:     "transport through %s",
	limits:        func(p receipts.Probes) []string { return keyIf(maxSilence(p) > 0, "max_silence") },
	judgesUnasked: func(p receipts.Probes) bool { return p.Transport != nil },
}

func maxSilence(p receipts.Probes) receipts.Seconds {
	return receipts.Or(p.Transport, receipts.TransportProbe{}).MaxSilence
}

func served(m *Measurement) any {
	if m.Transport == nil {
		return nil
	}
	return !m.Transport.Unserved
}

func transportError(m *Measurement) string {
	return receipts.Or(m.Transport, receipts.Transport{}).Error
}

func silenceSeconds(m *Measurement) []float64 {
	if m.Transport == nil || m.Transport.SilenceMS == 0 { // no stream began
		return nil
	}
	return []float64{m.Transport.SilenceMS / 1000}
}

// transportPassed is 1 or 0, where the server has the endpoint.
func transportPassed(streams []*Measurement) (float64, bool) {
	m := streams[0]
	return count(groupFault(m.From.of, streams) == ""), m.Transport != nil && !m.Transport.Unserved
}

// transportFault judges the requests to one endpoint.
func transportFault(_ *Case, streams []*Measurement, p receipts.Probes) string {
	for _, m := range streams {
		if reason := transportError(m); reason != "" {
			return reason
		}
	}
	limit := maxSilence(p)
	if silence, _ := percentile(1, silenceSeconds)(streams); limit > 0 && silence > float64(limit) {
		return fmt.Sprintf("silent for %.3g s, over max_silence (%g s)", silence, limit)
	}
	return ""
}
