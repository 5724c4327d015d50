"""usage: GRAPHML... Counts the vertices and the edges of each graph with igraph."""

import json
import sys

import igraph

graphs = map(igraph.Graph.Read_GraphML, sys.argv[1:])
print(json.dumps([[graph.vcount(), graph.ecount()] for graph in graphs]))
