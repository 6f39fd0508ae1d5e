# The sizes that docs/canonicalization.md reports: hgnet run speed -f million -o runs/scale
# The peer holds every distance between 35,812 mentions, which takes over 10 GB.
parts: merging,clustering
tuples: 100000,1000000
