"""Users' data, from the forms that they give it in to tables of rows."""
