# What a quantized KV cache saves in memory, and what it costs in speed and accuracy.
model: ~/models/model-Q4_K_M.gguf
args: -ngl 99 -fa on
matrix:
  context: 128k
  kv: [f16, q8_0, q4_0]
probes:
  speed: {depths: [8k, 50%, 90%]}
  retrieval: on
  fidelity:
    reference: kv == "f16"
