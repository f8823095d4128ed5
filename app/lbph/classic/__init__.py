"""The `classic` profile: textbook LBPH, numerically equal to OpenCV's.

The algorithm is in three files. `operator` gives each pixel a code, `histograms` counts the codes in each
cell of a grid, and `distances` compares two faces' counts. `profile` puts them together, `alignment` decides
which picture they see, and `store`, `sketch` and `sparse` only make the search fast.

Ahonen, Hadid and Pietikäinen, "Face Recognition with Local Binary Patterns", ECCV 2004.
"""
