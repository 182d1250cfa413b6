"""Support vector estimators with scikit-learn's API."""

from svr_online.svm.estimators.basis_svr import BasisSVR
from svr_online.svm.estimators.online_svr import OnlineSVR
from svr_online.svm.estimators.svc import SVC

__all__ = ["SVC", "BasisSVR", "OnlineSVR"]
