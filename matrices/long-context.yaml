# The largest context that still decodes 15 tokens a second, and still finds what
# is in it. Run it with `llamasweep tune`.
model: ~/models/model-Q4_K_M.gguf
args: -ngl 99 -fa on
matrix:
  context: [64k, 128k, 192k, 256k]
  kv: [f16, q8_0]
  ubatch: [512, 2048]
probes:
  speed: {depths: [8k, 50%, 90%]}
  retrieval: {depths: [90%]}
goal: {maximize: context, min_decode_tps: 15}
