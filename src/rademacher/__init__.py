"""How bad can a model's true error be? Rademacher complexity, and certificates on real data."""

from importlib import import_module
from typing import TYPE_CHECKING

from rademacher._errors import InputError, NotCertifiableError
from rademacher._version import __version__

if TYPE_CHECKING:
    from rademacher import bounds as bounds
    from rademacher import losses as losses
    from rademacher._certificate.record import Certificate as Certificate
    from rademacher._certificate.record import Claim as Claim
    from rademacher._check.check import CheckResult as CheckResult
    from rademacher._check.check import check as check
    from rademacher._check.findings import Finding as Finding
    from rademacher._classes.base import FunctionClass as FunctionClass
    from rademacher._classes.certify import certify_class as certify_class
    from rademacher._classes.classifiers import Stumps as Stumps
    from rademacher._classes.classifiers import VCClass as VCClass
    from rademacher._classes.expected import expected_complexity as expected_complexity
    from rademacher._classes.finite import Finite as Finite
    from rademacher._classes.kernel import KernelBall as KernelBall
    from rademacher._classes.linear import L1Ball as L1Ball
    from rademacher._classes.linear import L2Ball as L2Ball
    from rademacher._classes.linear import LpBall as LpBall
    from rademacher._classes.linear import ReLUNetwork as ReLUNetwork
    from rademacher._classes.measure import complexity as complexity
    from rademacher._classes.measured import Complexity as Complexity
    from rademacher._classes.structural_risk import (
        minimise_structural_risk as minimise_structural_risk,
    )
    from rademacher._classes.symmetrisation import Symmetrisation as Symmetrisation
    from rademacher._classes.symmetrisation import symmetrisation as symmetrisation
    from rademacher._evaluation.band import CurveBand as CurveBand
    from rademacher._evaluation.band import curve_band as curve_band
    from rademacher._evaluation.estimator import (
        CertifiedThresholdClassifier as CertifiedThresholdClassifier,
    )
    from rademacher._evaluation.evaluate import evaluate as evaluate
    from rademacher._evaluation.threshold import ThresholdChoice as ThresholdChoice
    from rademacher._evaluation.threshold import choose_threshold as choose_threshold
    from rademacher._files.results import read_results as read_results
    from rademacher._metrics.metric import Metric as Metric
    from rademacher._models.certify import certify as certify
    from rademacher._models.noise import NoiseFit as NoiseFit
    from rademacher._models.noise import fit_noise as fit_noise
    from rademacher._models.search import CertifiedSearch as CertifiedSearch
    from rademacher._selection.compare import Comparison as Comparison
    from rademacher._selection.compare import compare as compare
    from rademacher._selection.plan import Plan as Plan
    from rademacher._selection.plan import plan as plan
    from rademacher._selection.race import Race as Race
    from rademacher._selection.race import race as race
    from rademacher._selection.select import Selection as Selection
    from rademacher._selection.select import select as select

# Names load on first use, so that importing the package costs no NumPy, SciPy or Numba.
_NAMES_BY_MODULE = {
    "_certificate.record": ["Certificate", "Claim"],
    "_selection.select": ["Selection", "select"],
    "_selection.compare": ["Comparison", "compare"],
    "_selection.plan": ["Plan", "plan"],
    "_models.certify": ["certify"],
    "_models.search": ["CertifiedSearch"],
    "_models.noise": ["NoiseFit", "fit_noise"],
    "_selection.race": ["Race", "race"],
    "_evaluation.evaluate": ["evaluate"],
    "_evaluation.threshold": ["ThresholdChoice", "choose_threshold"],
    "_evaluation.estimator": ["CertifiedThresholdClassifier"],
    "_evaluation.band": ["CurveBand", "curve_band"],
    "_metrics.metric": ["Metric"],
    "_check.check": ["CheckResult", "check"],
    "_check.findings": ["Finding"],
    "_files.results": ["read_results"],
    "_classes.base": ["FunctionClass"],
    "_classes.certify": ["certify_class"],
    "_classes.expected": ["expected_complexity"],
    "_classes.structural_risk": ["minimise_structural_risk"],
    "_classes.symmetrisation": ["Symmetrisation", "symmetrisation"],
    "_classes.classifiers": ["Stumps", "VCClass"],
    "_classes.finite": ["Finite"],
    "_classes.kernel": ["KernelBall"],
    "_classes.linear": ["L1Ball", "L2Ball", "LpBall", "ReLUNetwork"],
    "_classes.measure": ["complexity"],
    "_classes.measured": ["Complexity"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_SUBMODULES = ["bounds", "losses"]

__all__ = ["InputError", "NotCertifiableError", "__version__"]
__all__ += [*_SUBMODULES, *_MODULE_OF]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"rademacher.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'rademacher' has no attribute {name!r}")
        value = getattr(import_module(f"rademacher.{_MODULE_OF[name]}"), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted(__all__)
