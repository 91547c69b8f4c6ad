"""scikit-learn's classification metrics, with its signatures and results, counted by crosstally.

Change ``from sklearn.metrics import ...`` to ``from crosstally.metrics import ...``. scikit-learn's documentation
describes the parameters; docs/migration.md lists the differences.
"""

from ._arguments import UndefinedMetricWarning
from ._matrices import confusion_matrix, multilabel_confusion_matrix
from ._overall import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    hamming_loss,
    matthews_corrcoef,
    zero_one_loss,
)
from ._per_class import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from ._report import classification_report

__all__ = [
    "UndefinedMetricWarning",
    "accuracy_score",
    "balanced_accuracy_score",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "jaccard_score",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "zero_one_loss",
]
