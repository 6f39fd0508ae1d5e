# The tables of docs/canonicalization.md. Each run scores the defaults, the settings that dev chooses, and every ablation.
experiment: train_canonicalizer
parameters:
  tune: true
  ablate: true
grid:
  dataset: [base, reverb45k, ambiguous, biored, combo, combo-relations]
