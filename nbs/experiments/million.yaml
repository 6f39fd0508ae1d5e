# The sizes that docs/canonicalization.md reports: hgnet run speed_canonicalizer -f million -o runs/scale
# The peer holds every distance between 35,812 mentions, which takes over 10 GB.
sizes: 100000,1000000
peer: reverb45k
