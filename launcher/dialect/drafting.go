package dialect

import (
	"cmp"
	"slices"
	"strings"
)

// The drafters that receipts.Settings names.
const (
	mtpDrafter   = "mtp"
	modelDrafter = "model"
	ngramDrafter = "ngram"
	otherDrafter = "other"
)

// drafterOf names the drafter of one entry of --spec-type; "" for none.
func drafterOf(stage string) string {
	switch kind, _, _ := strings.Cut(stage, ":"); {
	case kind == "none" || kind == "":
		return ""
	case kind == "mtp" || kind == "draft-mtp":
		return mtpDrafter
	case kind == "draft" || kind == "draft-simple":
		return modelDrafter
	case strings.HasPrefix(kind, "ngram") || kind == "suffix":
		return ngramDrafter
	}
	return otherDrafter
}

// stages returns the entries of --spec-type, which add up when it is repeated.
func (l *Line) stages() (stages []string) {
	last := l.get(specType)
	if last == nil {
		return nil
	}
	args := l.Args
	if last.origin == fromEnv {
		args = l.env
	}
	for _, arg := range args {
		if arg.flag.role == specType && l.dialect.stages {
			stages = append(stages, arg.value())
		} else if arg.flag.role == specType {
			stages = append(stages, strings.Split(arg.value(), ",")...)
		}
	}
	return stages
}

func (l *Line) setStages(stages []string) {
	l.drop(specType)
	if len(stages) > 1 && !l.dialect.stages {
		stages = []string{strings.Join(stages, ",")}
	}
	for i := range stages {
		f := l.dialect.on(specType)
		l.Args = append(l.Args, Arg{Name: f.name, Values: stages[i : i+1], flag: f, origin: fromAxis})
	}
}

// drafter returns the drafter that the arguments choose. One that runs a model
// counts before an n-gram table, since only it is sure to draft.
func (l *Line) drafter() string {
	stages, chosen := l.stages(), ""
	for _, stage := range stages {
		if drafter := drafterOf(stage); drafter != "" && (chosen == "" || chosen == ngramDrafter) {
			chosen = drafter
		}
	}
	if len(stages) == 0 && l.get(draftModel) != nil {
		return modelDrafter
	}
	return chosen
}

// setDrafting applies the mtp and draft axes, the draft model and the draft arguments.
func (l *Line) setDrafting(request Request) {
	axis, drafter, depth := l.draftAxis(request)
	translate := drafter != "" && !l.dialect.open && !slices.Contains(request.Mapped, axis)
	if drafter == "" {
		drafter = l.drafter()
	}
	if drafter == "" && axis == "" && request.DraftModel != "" && l.get(draftMax) != nil && l.get(specType) == nil {
		drafter = modelDrafter
	}
	if l.Asked.Drafter = drafter; drafter == "" {
		return
	}
	l.addLayer(request.DraftArgs, fromArgs)
	if own := l.get(draftModel); request.DraftModel != "" && drafter != ngramDrafter && !l.dialect.open && (own == nil || own.origin != fromAxis) {
		l.set(draftModel, "draft_model", request.DraftModel)
	}
	switch {
	case translate:
		l.setDepth(axis, drafter, depth, request.Native)
	case drafter == modelDrafter && l.get(specType) == nil:
		l.addStage(modelDrafter, nil) // a draft model alone no longer drafts
	}
	if l.Asked.DraftDepth = wholeNumber(depth); depth == "" {
		l.Asked.DraftDepth = l.depthInArgs(drafter)
	}
}

// draftAxis returns the drafting axis that is on, or else the name of one that is
// off. It removes from the arguments what an axis at 0 switches off.
func (l *Line) draftAxis(request Request) (axis, drafter, depth string) {
	for _, candidate := range [][2]string{{"mtp", mtpDrafter}, {"draft", modelDrafter}} {
		value, ok := request.Axes.Get(candidate[0])
		switch {
		case ok && value != "0" && drafter != "":
			l.skip("mtp and draft are both on: a case has one drafter")
		case ok && value != "0":
			axis, drafter, depth = candidate[0], candidate[1], value
		case ok:
			axis = cmp.Or(axis, candidate[0])
			l.removeStage(candidate[1])
		}
	}
	if axis != "" && drafter == "" && (len(l.stages()) == 0 || l.drafter() == "" || l.drafter() == ngramDrafter) {
		l.drop(draftModel, draftMax, draftMin, draftPMin) // some builds draft whenever they have a draft model
		if !l.dialect.open {
			l.takeForeign(draftMax, draftMin, draftPMin)
		}
	}
	return axis, drafter, depth
}

// removeStage removes a drafter from --spec-type, and returns its other settings.
func (l *Line) removeStage(drafter string) (keys []string) {
	stages := l.stages()
	at := slices.IndexFunc(stages, func(stage string) bool { return drafterOf(stage) == drafter })
	if at < 0 {
		return nil
	}
	if _, settings, ok := strings.Cut(stages[at], ":"); ok {
		keys = strings.Split(settings, ",")
	}
	l.setStages(slices.Delete(stages, at, at+1))
	return keys
}

// addStage adds a drafter to --spec-type, if the engine has a name for it.
func (l *Line) addStage(drafter string, keys []string) (added bool) {
	stage := l.dialect.stageNames[drafter]
	if stage == "" {
		return false
	}
	if len(keys) > 0 {
		stage += ":" + strings.Join(keys, ",")
	}
	l.setStages(append(slices.DeleteFunc(l.stages(), func(old string) bool { return drafterOf(old) == "" }), stage))
	return true
}

// setDepth makes the engine draft to a depth. The thresholds that cut a draft short
// default to 0.8, 0.75 or 0 by build, so they are pinned to 0.
func (l *Line) setDepth(axis, drafter, depth string, native bool) {
	keys := slices.DeleteFunc(l.removeStage(drafter), func(key string) bool { return strings.HasPrefix(key, "n_max=") })
	// The axis brings the drafter's other settings to this engine too.
	for _, arg := range l.takeForeign(draftMax, draftMin, draftPMin) {
		switch r := usualRoles[arg.Name]; {
		case r == draftMax:
		case l.dialect.stages:
			keys = append(keys, map[role]string{draftMin: "n_min=", draftPMin: "p_min="}[r]+arg.value())
		default:
			l.set(r, arg.Name, arg.Values...)
		}
	}
	if l.dialect.stages {
		keys = slices.Insert(keys, 0, "n_max="+depth)
		if !native && !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "p_min=") }) {
			keys = append(keys, "p_min=0.0")
		}
	}
	if !l.addStage(drafter, keys) && drafter == mtpDrafter {
		l.skip("this engine cannot draft with an MTP head: its help has no such --spec-type")
	}
	if drafter == modelDrafter && l.get(draftModel) == nil && !slices.ContainsFunc(l.Args, isRemoteDraft) {
		l.skip("draft needs a draft_model")
	}
	if l.dialect.stages {
		return
	}
	l.set(draftMax, axis, depth)
	if !native && l.get(draftPMin) == nil && l.dialect.on(draftPMin) != nil {
		l.set(draftPMin, axis, "0")
	}
}

func isRemoteDraft(arg Arg) bool { return arg.Meaning() == "--hf-repo-draft" }

func (l *Line) depthInArgs(drafter string) *int {
	for _, stage := range l.stages() {
		if _, rest, ok := strings.Cut(stage, "n_max="); ok && drafterOf(stage) == drafter {
			depth, _, _ := strings.Cut(rest, ",")
			return wholeNumber(depth)
		}
	}
	return l.number(draftMax)
}
