package client

// loopingShare is the repetition above which an output counts as a loop. Prose
// and code repeat few runs as long as loopRun. A trained model's loop is often a
// numbered list, whose numbers break so many runs that it reaches only 0.35.
const (
	loopingShare = 0.3
	loopRun      = 8
)

// repetition is the share of an output's runs of loopRun tokens that occurred
// earlier in it.
func repetition(pieces []Piece) float64 {
	runs := len(pieces) - loopRun + 1
	if runs < 1 {
		return 0
	}
	seen := make(map[[loopRun]string]struct{}, runs)
	for start := range runs {
		var run [loopRun]string
		for i := range run {
			run[i] = pieces[start+i].Text
		}
		seen[run] = struct{}{}
	}
	return float64(runs-len(seen)) / float64(runs)
}
