# The MGNN paper's own form: hgnet run train_canonicalizer -f paper_mgnn -p dataset base -o runs/paper
# The paper reads noun phrases with GloVe: add -p word_vectors FILE if you have those vectors.
form: paper
