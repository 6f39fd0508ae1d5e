# Two settings and two seeds at one epoch: it checks a machine or a cluster, and says nothing about the model.
experiment: train_extractor
parameters:
  dataset: scierc
  epochs: 1
runs:
  - name: full
  - name: no decomposition
    decomposition: false
seeds: [0, 1]
