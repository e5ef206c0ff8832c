# Three packages of one model on a 128 GB Strix Halo, each with its own weights,
# server and drafting. Each runs without drafting too. Add the fork's own flags
# from its model card to args.
engines:
  ciru:
    command: ~/ciru/bin/llama-server
    model: ~/ciru/Qwen3.8-Flash-CIRU-STRIX-IU4.gguf
    draft_model: ~/ciru/mtp-Q8_0.gguf
    draft_args: --spec-draft-p-min 0 -ctkd q8_0 -ctvd q8_0
    defaults: native
    matrix: {kv: f16, threads: 8, mtp: [0, 6]}
  laurent:
    command: ~/laurent/bin/llama-server
    model: ~/laurent/Qwen3.8-Flash-Next-ROCmFP4-FAST.gguf
    draft_model: ~/laurent/mtp.gguf
    args: -fa on
    draft_args: --spec-draft-n-min 2
    defaults: native
    matrix: {kv: q8_0, threads: 16, mtp: [0, 4]}
  unsloth:
    command: ~/unsloth/bin/llama-server
    model: ~/unsloth/Qwen3.8-Flash-Next-UD-IQ4_XS-00001-of-00003.gguf
    draft_model: ~/unsloth/mtp-shared-Q8_0.gguf
    defaults: native
    matrix: {threads: 16, mtp: [0, 2]}
args: -ngl 99 -b 2048 -ub 512
matrix:
  context: 256k
probes:
  speed: {depths: [512, 2k, 8k, 32k, 128k], where: mtp == 0}
  fidelity: {depths: [512], where: mtp == 0}
  tasks: {file: HumanEval.jsonl, limit: 10, where: mtp > 0}
