"""The architectures and protocols by name, without importing any of them."""

from dataclasses import dataclass

#: The cases outside a test fold fall into three parts, of which this one tunes.
TUNE = 0
#: The part, and the fold, of a patient who may train but is never held out.
TRAIN_ONLY = -1

ARCHITECTURES = {
    "blend": "histo.models.blend:Blend",
    "attention": "histo.models.attention:Attention",
    "linear": "histo.models.linear:MeanPool",
    "topk-rnn": "histo.models.rnn:TopKRNN",
}


@dataclass(frozen=True)
class Protocol:
    """How a model is evaluated, and which architecture a paper's recipe demands."""

    architecture: str | None = None
    #: Where the threshold comes from: each fold's `tune` cases, the pooled `test` folds, or `half`.
    threshold: str = "tune"
    #: One 70/30 split whose 30% both picks the epoch and is reported, with no calibration.
    single_split: bool = False
    #: Platt's sigmoid is fitted to the network's probabilities, not to its logits.
    platt_on_probabilities: bool = False


PROTOCOLS = {
    "default": Protocol(),
    "pareja": Protocol("attention", threshold="test", platt_on_probabilities=True),
    "valieris": Protocol("topk-rnn", threshold="half", single_split=True),
}
