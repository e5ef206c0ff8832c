package dialect

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// The drafters that receipts.Settings names.
const (
	mtpDrafter   = "mtp"
	modelDrafter = "model"
	ngramDrafter = "ngram"
	otherDrafter = "other"
)

// drafterOf names the drafter of one entry of --spec-type; "" for none. EAGLE, DFlash
// and their like count as draft models: each is a file that the draft axis gives a depth.
func drafterOf(stage string) string {
	switch kind, _, _ := strings.Cut(stage, ":"); {
	case kind == "none" || kind == "":
		return ""
	case kind == "mtp" || kind == "draft-mtp":
		return mtpDrafter
	case strings.HasPrefix(kind, "draft") || strings.HasPrefix(kind, "eagle") || kind == "dflash":
		return modelDrafter
	case strings.HasPrefix(kind, "ngram") || kind == "suffix":
		return ngramDrafter
	}
	return otherDrafter
}

// specType returns the first of these kinds that --spec-type takes, or "".
func (d *Dialect) specType(kinds ...string) string {
	for _, kind := range kinds {
		// Upstream's help may use the words draft and mtp, which only ik takes as kinds.
		if slices.Contains(d.specTypes, kind) && (d.typesHaveKeys || strings.Contains(kind, "-")) {
			return kind
		}
	}
	return ""
}

// kindFor returns what --spec-type should call a drafter, or "" to leave it unsaid.
// The builds that know DFlash choose the kind from the draft model, and so do we.
func (l *Line) kindFor(drafter string, request Request) string {
	d, made := l.dialect, ""
	switch {
	case drafter == mtpDrafter:
		return d.specType("draft-mtp", "mtp")
	case l.get(settings.RemoteDraft) != nil && d.specType("draft-dflash") != "":
		return "" // only the server can see what it downloads
	case request.SpecTypeOf != nil:
		made = request.SpecTypeOf(l.value(settings.DraftModel))
	}
	if drafterOf(made) == mtpDrafter && d.specType("draft-dflash") == "" {
		made = "" // older builds run a whole model that has a head as an ordinary one
	}
	return d.specType(made, "draft-simple", "draft")
}

func (l *Line) hasDraftModel() bool {
	return l.get(settings.DraftModel) != nil || l.get(settings.RemoteDraft) != nil
}

// stages returns the entries of --spec-type, which add up when it is repeated. Each
// names a kind of drafter, on ik with keys after a colon.
func (l *Line) stages() (stages []string) {
	last := l.get(settings.SpecType)
	if last == nil {
		return nil
	}
	args := l.Args
	if last.origin == fromEnv {
		args = l.env
	}
	for _, arg := range args {
		if arg.flag.setting == settings.SpecType && l.dialect.typesHaveKeys {
			stages = append(stages, arg.value())
		} else if arg.flag.setting == settings.SpecType {
			stages = append(stages, strings.Split(arg.value(), ",")...)
		}
	}
	return stages
}

func (l *Line) setStages(stages []string) {
	l.drop(settings.SpecType)
	if len(stages) > 1 && !l.dialect.typesHaveKeys {
		stages = []string{strings.Join(stages, ",")}
	}
	for i := range stages {
		f := l.dialect.on(settings.SpecType)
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
	switch {
	case len(stages) == 0 && l.hasDraftModel():
		return modelDrafter
	case chosen == "" && l.get(settings.SpecDefault) != nil:
		return ngramDrafter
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
	if drafter == "" && axis == "" && request.DraftModel != "" && l.get(settings.DraftMax) != nil && l.get(settings.SpecType) == nil {
		drafter = modelDrafter
	}
	l.Asked.Drafter = drafter
	if drafter == "" {
		return
	}
	l.addLayer(request.DraftArgs, fromArgs)
	if _, ok := request.Axes.Get(settings.DraftModel.Axis); ok && !slices.Contains(request.Mapped, settings.DraftModel.Axis) {
		l.yieldToAxis(settings.DraftModel, request.DraftModel, settings.RemoteDraft)
	}
	if own := l.get(settings.DraftModel); request.DraftModel != "" && drafter != ngramDrafter && !l.dialect.open && (own == nil || own.origin != fromAxis) {
		l.set(settings.DraftModel, "draft_model", request.DraftModel)
	}
	switch {
	case translate:
		l.setDepth(axis, drafter, depth, request)
	case drafter == modelDrafter && l.get(settings.SpecType) == nil:
		l.addStage(l.kindFor(drafter, request), nil) // a draft model alone no longer drafts
	}
	l.needsMTPHead = axis == settings.MTP.Axis && depth != "" && !l.hasDraftModel()
	l.Asked.DraftDepth = wholeNumber(depth)
	if depth == "" {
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
		// Some builds draft whenever they have a draft model.
		l.drop(settings.DraftModel, settings.RemoteDraft, settings.DraftMax, settings.DraftMin, settings.DraftPMin)
		if !l.dialect.open {
			l.takeUnsupported(settings.DraftMax, settings.DraftMin, settings.DraftPMin)
		}
	}
	return axis, drafter, depth
}

// removeStage removes a drafter from --spec-type, and returns its kind and its keys.
func (l *Line) removeStage(drafter string) (kind string, keys []string) {
	stages, isDrafter := l.stages(), func(stage string) bool { return drafterOf(stage) == drafter }
	at := slices.IndexFunc(stages, isDrafter)
	if at < 0 {
		return "", nil
	}
	kind, rest, hasKeys := strings.Cut(stages[at], ":")
	if hasKeys {
		keys = strings.Split(rest, ",")
	}
	l.setStages(slices.DeleteFunc(stages, isDrafter))
	return kind, keys
}

// addStage adds a kind of drafter to --spec-type, unless the kind is empty.
func (l *Line) addStage(kind string, keys []string) {
	if kind == "" {
		return
	}
	l.Asked.Drafter = drafterOf(kind)
	if len(keys) > 0 {
		kind += ":" + strings.Join(keys, ",")
	}
	l.setStages(append(slices.DeleteFunc(l.stages(), func(old string) bool { return drafterOf(old) == "" }), kind))
}

// setDepth makes the engine draft to a depth, with the kind of drafter that the user named.
func (l *Line) setDepth(axis, drafter, depth string, request Request) {
	kind, keys := l.removeStage(drafter)
	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, "n_max=") })
	switch ordinary := slices.Contains([]string{"draft", "draft-simple"}, kind); {
	case kind == "" || drafter == mtpDrafter:
		kind = l.kindFor(drafter, request)
	case ordinary:
		kind = l.dialect.specType("draft-simple", "draft")
	case l.dialect.specType(kind) == "":
		l.skip("this engine cannot draft with %s: its help has no such --spec-type", kind)
	}
	// The axis brings the drafter's other settings to this engine too.
	for _, arg := range l.takeUnsupported(settings.DraftMax, settings.DraftMin, settings.DraftPMin) {
		switch s := settings.Spelled(arg.Name); {
		case s == settings.DraftMax:
		case l.dialect.typesHaveKeys:
			keys = append(keys, map[*settings.Setting]string{settings.DraftMin: "n_min=", settings.DraftPMin: "p_min="}[s]+arg.value())
		default:
			l.set(s, arg.Name, arg.Values...)
		}
	}
	pinThreshold := slices.Contains(request.Pins, settings.DraftPMin)
	if l.dialect.typesHaveKeys {
		keys = slices.Insert(keys, 0, "n_max="+depth)
		if pinThreshold && !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "p_min=") }) {
			keys, l.Pinned = append(keys, "p_min=0.0"), append(l.Pinned, "p_min=0.0")
		}
	}
	l.addStage(kind, keys)
	if kind == "" && drafter == mtpDrafter {
		l.skip("this engine cannot draft with an MTP head: its help has no such --spec-type")
	}
	if drafter == modelDrafter && !l.hasDraftModel() {
		l.skip("draft needs a draft_model")
	}
	if l.dialect.typesHaveKeys {
		return
	}
	l.set(settings.DraftMax, axis, depth)
	if f := l.dialect.on(settings.DraftPMin); pinThreshold && f != nil && l.get(settings.DraftPMin) == nil {
		l.pin(newPin(f, "0"))
	}
}

func (l *Line) depthInArgs(drafter string) *int {
	for _, stage := range l.stages() {
		if _, rest, ok := strings.Cut(stage, "n_max="); ok && drafterOf(stage) == drafter {
			depth, _, _ := strings.Cut(rest, ",")
			return wholeNumber(depth)
		}
	}
	return l.number(settings.DraftMax)
}
