"""Make the bundled example: three small models' out-of-fold answers to "is this digit an 8?".

The images and their labels are the UCI set "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (CC BY 4.0), as scikit-learn ships it. The predictions are the models'.
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

images, digits = load_digits(return_X_y=True)
truth = np.where(digits == 8, "eight", "other")
pred = cross_val_predict(DecisionTreeClassifier(max_depth=3, random_state=0), images, truth, cv=5)
neighbours = cross_val_predict(KNeighborsClassifier(), images, truth, cv=5)
# The probability of the first class, which is "eight".
p_eight = cross_val_predict(LogisticRegression(), images / 16, truth, cv=5, method="predict_proba")[:, 0]
logistic = np.where(p_eight >= 0.5, "eight", "other")
rows = map("{},{},{},{},{},{:.3g}\n".format, digits, truth, pred, neighbours, logistic, p_eight)
Path(__file__).with_name("digits.csv").write_text("digit,label,tree,neighbours,logistic,p_eight\n" + "".join(rows))
np.save(Path(__file__).with_name("digits_true.npy"), truth)
np.save(Path(__file__).with_name("digits_pred.npy"), pred)
