"""Point clouds and meshes: a module for each family of formats."""
