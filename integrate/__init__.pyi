from .audit.run import audit_predictions as audit_predictions
from .discover.run import discover_features as discover_features
from .profile.run import profile_classes as profile_classes
from .review.run import review_cases as review_cases
