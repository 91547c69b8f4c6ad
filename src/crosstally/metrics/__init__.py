"""scikit-learn's classification metrics, with its signatures and results, counted by crosstally.

Change ``from sklearn.metrics import ...`` to ``from crosstally.metrics import ...``. scikit-learn's documentation
describes the parameters; docs/migration.md lists the differences.
"""

import dis
import sys

from ._arguments import UndefinedMetricWarning
from ._curves import auc, det_curve, precision_recall_curve, roc_curve
from ._losses import brier_score_loss, log_loss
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
from ._ranking import average_precision_score, roc_auc_score, top_k_accuracy_score
from ._report import classification_report

__all__ = [
    "UndefinedMetricWarning",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "det_curve",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "top_k_accuracy_score",
    "zero_one_loss",
]


def __getattr__(name: str) -> object:
    problem = f"crosstally.metrics has no {name!r}. If scikit-learn has it, import it from sklearn.metrics."
    # An import statement would replace the message of an AttributeError, and `hasattr` needs one.
    frame = sys._getframe(1)
    is_import = frame.f_code.co_code[frame.f_lasti] == dis.opmap["IMPORT_FROM"]
    raise ImportError(problem) if is_import and not name.startswith("_") else AttributeError(problem)
