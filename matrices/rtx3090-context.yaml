# One owner's context study on an RTX 3090 with 96 GB of RAM: an 82 GB
# mixture-of-experts model at 32k to 256k, with experts on the CPU and MTP drafting.
model: ~/models/Qwen3.8-Flash-Next-UD-IQ3_XXS-00001-of-00003.gguf
draft_model: ~/models/mtp-Qwen3.8-Flash-Next-shared-Q8_0.gguf
engines:
  fork:
    command: ~/llama.cpp-fork/build/bin/llama-server
    args: --moe-cache-slots 0 --no-sched-async-cpu --lazy-mode on
    draft_args: --gpu-layers-draft 99 --threads-draft 14
args: -ngl 99 -fa on -t 14 --cpu-mask 0xffff --cpu-strict 1 --load-mode none -b 8192
matrix:
  context: [32k, 256k]
  n_cpu_moe: 48
  kv: q8_0
  ubatch: [1024, 2048, 8192]
  mtp: 2
include:
  - {context: 32k, n_cpu_moe: 43, kv: q8_0, ubatch: 8192, mtp: 2, baseline: true}
  - {context: 40k, n_cpu_moe: 44, kv: f16, ubatch: 8192, mtp: 2}
  - {context: [44k, 46k], n_cpu_moe: 45, kv: f16, ubatch: 8192, mtp: 2}
  - {context: 48k, n_cpu_moe: 46, kv: f16, ubatch: 8192, mtp: 2}
  - {context: 64k, n_cpu_moe: 48, kv: f16, ubatch: 8192, mtp: 2}
probes:
  speed: {depths: [8k, 25%, 50%, 75%, 90%], generate: 512}
  retrieval: on
guards:
  min_free_ram: 8GiB
