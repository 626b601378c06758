"""Turn an uploaded file into a dataset: inspect it, prepare it, and protect it.

`inspect` reads what the table means from its data, and gives a schema with notes and questions.
`prepare` follows a settled schema and guesses nothing. `protect` randomizes and shuffles.
"""
