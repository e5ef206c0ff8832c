# How many tokens should the model's MTP head draft? Drafting gains depend on the
# text, so real tasks run beside the speed probe.
model: ~/models/model-with-mtp-head.gguf
args: -ngl 99 -fa on
matrix:
  context: 64k
  mtp: 0..4
rounds: 3
probes:
  speed: {depths: [4k, 50%], generate: 256}
  tasks: on
