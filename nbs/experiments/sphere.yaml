# The taxonomy experiment at full size: hgnet run train_taxonomy -f sphere -o runs/taxonomy
train: [sphere-physics, sphere-biology]
test: [sphere-computer-science, sphere-materials, texeval-science]
