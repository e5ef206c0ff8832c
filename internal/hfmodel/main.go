// Command hfmodel downloads a SmolLM2 model from Hugging Face and writes it as a
// GGUF file of F32 tensors, so that the tests have a trained model without PyTorch.
//
//	go run ./internal/hfmodel HuggingFaceTB/SmolLM2-135M-Instruct model.gguf
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"llamasweep/launcher/gguf/synth"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: hfmodel OWNER/NAME FILE.gguf")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
}

func run(name, path string) error {
	model := model{name: name}
	for file, into := range map[string]any{
		"config.json": &model.config, "tokenizer.json": &model.tokenizer, "tokenizer_config.json": &model.chat,
	} {
		data, err := download(name, file)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(data, into); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	weights, err := download(name, "model.safetensors")
	if err != nil {
		return err
	}
	tensors, err := model.tensors(weights)
	if err != nil {
		return fmt.Errorf("model.safetensors: %w", err)
	}
	return synth.WriteFile(path, model.keys(), tensors)
}

func download(name, file string) ([]byte, error) {
	url := "https://huggingface.co/" + name + "/resolve/main/" + file
	client := http.Client{Timeout: 30 * time.Minute}
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
