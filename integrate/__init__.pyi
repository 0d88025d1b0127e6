from .audit.run import audit_predictions as audit_predictions
from .demo import run_demo as run_demo
from .discover.run import discover_features as discover_features
from .profile.run import profile_classes as profile_classes
from .review.run import review_cases as review_cases
from .study.run import run_study as run_study
