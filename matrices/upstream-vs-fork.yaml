# Is a fork faster than upstream at equal settings? Read the verdicts with
# `llamasweep compare`.
model: ~/models/moe-Q4_K_M.gguf
engines:
  upstream: ~/llama.cpp/build/bin/llama-server
  fork:
    command: ~/fork/build/bin/llama-server
    # Only the fork has this axis, and the log must show that it took effect.
    matrix: {cache_slots: [32, 64]}
    flags: {cache_slots: "--moe-cache-slots {}"}
    expect_log: expert cache
args: -ngl 99 -fa on
matrix:
  context: 32k
  n_cpu_moe: 40
  ubatch: [1024, 4096]
rounds: 4
