# A mixture-of-experts model that is larger than the GPU: how many layers' experts
# must stay on the CPU, and is the VRAM better spent on a larger ubatch?
model: ~/models/moe-Q4_K_M.gguf
args: -ngl 99 -fa on
matrix:
  context: 32k
  n_cpu_moe: 24..40 step 4
  ubatch: [512, 2048, 4096]
goal: {prompt: 16k, generate: 512}
guards:
  min_free_vram: 1GiB
