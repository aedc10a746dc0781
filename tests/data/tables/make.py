"""Writes one small table as pandas and NumPy save it. Run it in this folder."""

import numpy as np
import pandas as pd

inputs = np.array([[0.5, -2.0, 3.0], [1.25, 4.0, -0.001], [-7.0, 0.0, 1500.5]])
labels = np.array([1, 0, 1])
words = np.array(["žluva", "cat", "žluva"])
numbered = pd.DataFrame(np.column_stack([inputs, labels]))
named = pd.DataFrame(inputs, columns=["a", "b", "c"]).assign(y=labels)

named.to_csv("pandas_index.csv")
named.to_csv("pandas_utf16.csv", sep=";", decimal=",", encoding="utf-16", index=False)
numbered.to_csv("pandas_numbered.csv", index=False)
np.savetxt("savetxt.txt", numbered, header="a b c y")
np.save("table_fortran.npy", np.asfortranarray(numbered))
np.save("inputs.npy", inputs)
np.save("labels.npy", labels)
np.save("words.npy", words)
np.save("digit_strings.npy", labels.astype("S1"))
