from .embed import embed_slides as embed_slides
from .evaluate import evaluate_predictions as evaluate_predictions
from .explain.run import explain_model as explain_model
from .explain.viewer import view_slides as view_slides
from .predict import predict_cases as predict_cases
from .tiles.extractor import train_extractor as train_extractor
from .tiles.filter import train_tile_filter as train_tile_filter
from .train import train_model as train_model
