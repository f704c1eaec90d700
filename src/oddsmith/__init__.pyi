from . import textbook as textbook
from .api.compare_models import compare_models as compare_models
from .api.comparison import Comparison as Comparison
from .api.comparison import compare as compare
from .api.evaluate import Evaluation as Evaluation
from .api.evaluate import evaluate as evaluate
from .api.fit import fit as fit
from .api.infer import infer as infer
from .api.inference_result import InferenceResult as InferenceResult
from .api.model import Model as Model
from .api.model import load as load
from .api.monitor import DriftReport as DriftReport
from .diagnostics import Diagnostic as Diagnostic
from .errors import InputError as InputError
from .errors import OddsmithError as OddsmithError
from .errors import OddsmithWarning as OddsmithWarning
from .estimators import LogisticRegression as LogisticRegression
from .estimators import LogisticRegressionCV as LogisticRegressionCV
from .estimators import logistic_path as logistic_path
from .estimators.tabular import TabularClassifier as TabularClassifier
from .inference.results import Coefficient as Coefficient
from .inference.results import TermTest as TermTest
from .metrics import Difference as Difference
from .metrics import Estimate as Estimate
from .metrics import Segment as Segment

__version__: str
