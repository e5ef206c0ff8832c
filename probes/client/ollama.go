package client

import "context"

// ollama is Ollama's form of OpenAI's API. It has no name in a sweep file: an openai
// server that says it is one gets it.
type ollama struct{ openAI }

func (ollama) holdsLength() bool { return false }

// extendChat switches thinking off in the only way that Ollama reads. It is on by default.
func (ollama) extendChat(request *chatRequest, _ bool) {
	if !request.Template.Thinking {
		request.Effort = "none"
	}
}

// ollamaModels is the answer of /api/tags, for the models that it has, and of /api/ps,
// for those that are loaded.
type ollamaModels struct {
	Models []ollamaModel `json:"models"`
}

type ollamaModel struct {
	Name    string `json:"name"`
	Digest  string `json:"digest"`
	Context *int   `json:"context_length"`
}

func (l ollamaModels) named(name string) ollamaModel {
	for _, model := range l.Models {
		if model.Name == name {
			return model
		}
	}
	return ollamaModel{}
}

// readOllama returns an Ollama's version and its models. Of any other server, the version is "".
func (c *Client) readOllama(ctx context.Context) (version string, models ollamaModels, err error) {
	var about struct {
		Version string `json:"version"`
	}
	if err = c.readIfServed(ctx, "/api/version", &about); err == nil && about.Version != "" {
		err = c.readIfServed(ctx, "/api/tags", &models)
	}
	if len(models.Models) == 0 || models.Models[0].Digest == "" { // a proxy may have a version too
		return "", ollamaModels{}, err
	}
	return about.Version, models, err
}

// describe loads the model, to learn its context. Ollama cuts a longer prompt without saying so.
func (o ollama) describe(ctx context.Context, c *Client) error {
	var loaded ollamaModels
	if err := o.generateOne(ctx, c); err != nil {
		return err
	}
	err := c.readIfServed(ctx, "/api/ps", &loaded)
	c.SlotContext = loaded.named(c.modelID).Context
	return err
}
