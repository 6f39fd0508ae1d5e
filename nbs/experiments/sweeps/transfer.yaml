# The zero-shot claim: twelve full trainings. `ablation` pairs the two settings of each source.
experiment: transfer
runs:
  - name: from SciER
    source: scier
    targets: ["scier:test_ood"]
  - name: from SciERC
    source: scierc
    targets: [scienceie, biored]
grid:
  decomposition: [true, false]
seeds: [0, 1, 2]
