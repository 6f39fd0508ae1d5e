# The sizes that docs/speed.md reports: hgnet run speed -f speed_full -p corpus papers.jsonl -o runs/speed
dataset: scierc
parts: extraction,gliner,training,losses,messages,commands,build
repeats: 3
dense_nodes: 256,1024
sparse_nodes: 8000
message_nodes: 256
pages: 300
copies: 10
