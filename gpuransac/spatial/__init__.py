"""Neighbourhoods of points, on any backend: a k-d tree, normals, and connected patches."""
