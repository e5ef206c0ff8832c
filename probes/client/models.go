package client

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"llamasweep/receipts"
)

const modelsPath = "/v1/models"

// ErrWhichModel means that the model to measure cannot be told among those that a
// server lists.
var ErrWhichModel = errors.New("cannot tell which model to measure")

// listedModel is an entry of /v1/models. Each kind of server fills in a part.
type listedModel struct {
	ID      string   `json:"id"`
	Aliases []string `json:"aliases"`
	Root    string   `json:"root"` // vLLM's path of the model
	Context int      `json:"max_model_len"`
	Meta    struct {
		Parameters int64 `json:"n_params"`
		Bytes      int64 `json:"size"`
	} `json:"meta"`
	// Router is set by llama-server's router, which loads a model when asked for it.
	Router *struct {
		Preset string `json:"preset"`
	} `json:"status"`
}

type modelList struct {
	Models []listedModel `json:"data"`
}

func (m listedModel) names() []string { return append([]string{m.ID}, m.Aliases...) }

// identify proves that a server with an alias is ours, and settles the name by
// which requests ask for the model.
func (c *Client) identify(ctx context.Context) error {
	var list modelList
	if err := c.call(ctx, modelsPath, nil, &list); err != nil {
		return err
	}
	if c.Alias != "" {
		c.modelID = c.Alias
		if !slices.ContainsFunc(list.Models, func(m listedModel) bool { return slices.Contains(m.names(), c.Alias) }) {
			return fmt.Errorf("%w: it serves %s, not %q", ErrNotOurs, list, c.Alias)
		}
		return nil
	}
	var p props
	if c.Model != "" {
		if err := c.readIfServed(ctx, "/props", &p); err != nil {
			return err
		}
	}
	if !c.Shared && len(list.Models) > 0 && c.Model == "" {
		list.Models = list.Models[:1] // the command line chose the model, and any others are its adapters
	}
	model, err := list.find(c.Model, p.ModelPath)
	c.modelID = model.ID
	return err
}

// find returns the model that a sweep file means by wanted, which is a name or a
// path. loadedPath is the model's file, if the server has only one and names it.
func (l modelList) find(wanted, loadedPath string) (listedModel, error) {
	switch {
	case wanted == "" && len(l.Models) > 1:
		return listedModel{}, fmt.Errorf("%w: the server lists %s; give one of them as the engine's model", ErrWhichModel, l)
	case wanted == "" && len(l.Models) == 0:
		return listedModel{}, nil
	case len(l.Models) == 1 && (wanted == "" || loadedPath != "" && stem(loadedPath) == stem(wanted)):
		return l.Models[0], nil
	}
	var best []listedModel
	bestScore := 1
	for _, model := range l.Models {
		score := 0
		for _, name := range append(model.names(), model.Root) {
			score = max(score, likeness(wanted, name))
		}
		if score > bestScore {
			best, bestScore = nil, score
		}
		if score == bestScore {
			best = append(best, model)
		}
	}
	if len(best) != 1 {
		return listedModel{}, fmt.Errorf("%w: the sweep names %s, and the server lists %s; give one of those as the engine's model",
			ErrWhichModel, path.Base(wanted), l)
	}
	return best[0], nil
}

// likeness is 0 if name is not the wanted model, 1 if only their files' names
// agree, and higher the more of wanted's end the whole name matches. A sweep file
// resolves its model as a path, so a name such as org/model arrives after a folder.
func likeness(wanted, name string) int {
	name = strings.TrimSuffix(name, ":latest") // Ollama's default tag
	switch wanted = strings.TrimSuffix(wanted, ":latest"); {
	case name == "":
		return 0
	case wanted == name || strings.HasSuffix(wanted, "/"+name):
		return 1 + len(name)
	case stem(wanted) == stem(name):
		return 1
	}
	return 0
}

// stem is a model's file name, without its folder, shard number and extension.
func stem(name string) string { return receipts.ModelStem(path.Base(name)) }

// String lists the ids, for a message.
func (l modelList) String() string {
	var ids []string
	for _, model := range l.Models {
		ids = append(ids, model.ID)
	}
	return excerpt(fmt.Sprintf("%q", ids))
}
