# HGNet's switches on unseen taxonomies: fifteen runs of about two minutes on one core.
experiment: train_taxonomy
parameters:
  train: [sphere-physics, sphere-biology]
  test: [sphere-computer-science, sphere-materials, texeval-science]
runs:
  - name: full
  - name: no message passing
    message_passing: false
  - name: single channel
    channels: 1
  - name: no hierarchy loss
    hierarchy_weight: 0
  - name: no abstraction loss
    abstraction_weight: 0
seeds: [0, 1, 2]
