package dialect

import (
	"slices"

	"llamasweep/receipts/settings"
)

func (l *Line) setModel(path string) {
	if path != "" && !l.dialect.open {
		l.set(settings.Model, "model", path)
		l.get(settings.Model).origin = fromArgs
	}
}

// chooseModel settles which model runs: one that an axis chose, else one that the
// engine downloads, else the request's, else the one in the arguments.
func (l *Line) chooseModel(request Request) {
	path := request.Model
	if l.get(settings.Router) != nil {
		l.fail("%s starts a router, which picks its own models and flags: name one model instead", l.get(settings.Router).Name)
	}
	if _, ok := request.Axes.Get(settings.Model.Axis); ok && !slices.Contains(request.Mapped, settings.Model.Axis) {
		l.yieldToAxis(settings.Model, path, settings.RemoteModel, settings.RemoteFile, settings.ModelURL, settings.DockerModel)
	}
	local := l.get(settings.Model)
	for _, s := range []*settings.Setting{settings.RemoteModel, settings.ModelURL, settings.DockerModel} {
		if remote := l.value(s); remote != "" {
			l.Model, l.Remote = remote, true
			if local != nil && local.value() == path {
				l.drop(settings.Model)
			}
			return
		}
	}
	if local != nil && local.origin == fromArgs && path != "" && local.value() != path {
		local.Values = []string{path}
	}
	l.Model = l.value(settings.Model)
}

// yieldToAxis removes the other sources of a model whose file an axis names, as the
// server would prefer them. One that another axis chose is a mistake.
func (l *Line) yieldToAxis(file *settings.Setting, path string, sources ...*settings.Setting) {
	for _, s := range append(sources, file) {
		if arg := l.get(s); arg != nil && arg.origin == fromAxis && arg.value() != path && path != "" {
			l.fail("%s and the %s axis both choose the model; keep one of them", arg.Name, file.Axis)
		}
	}
	l.drop(sources...)
}
