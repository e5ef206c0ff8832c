package receipts

// Origin is the script or config whose command a sweep was written around.
type Origin struct {
	// File is empty for a command that was pasted.
	File Path `json:"file,omitempty"`
	// Name is that of the model, section or service. A script's command has none.
	Name string `json:"name,omitempty"`
	// Dir is where the command was taken to start.
	Dir Path `json:"dir,omitempty"`
	// Digest identifies the command as it was read, without its secrets.
	Digest string `json:"digest,omitempty"`
}
