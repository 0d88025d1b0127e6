"""The settings of top-K training and of the RNN: the second paper's, and our defaults."""

from dataclasses import dataclass, replace

MOST_K = 1000


@dataclass(frozen=True)
class Schedule:
    """How one network is optimised."""

    epochs: int
    learning_rate: float
    weight_decay: float
    batch_size: int
    optimiser: str = "adamw"
    #: The positive class's share of the loss weights; None balances the classes.
    positive_weight: float | None = None
    #: Epochs without a better tune score before stopping; None runs them all.
    patience: int | None = None
    #: What picks the epoch on the tune bags: `loss`, or balanced `error` at 0.5.
    criterion: str = "loss"


@dataclass(frozen=True)
class TopK:
    """How a tile scorer is trained from slide labels."""

    schedule: Schedule
    k: int = 10
    #: Random tiles of a slide scored in an epoch, beside its last top K; None scores them all.
    candidates: int | None = None
    augment: bool = False
    #: Start from a linear scorer fitted to the frozen features, and keep batch norm as it is.
    warm_start: bool = True

    def lasting(self, epochs: int | None) -> "TopK":
        """The same recipe with at most `epochs`; None leaves it as it is."""
        return self if epochs is None else replace(self, schedule=replace(self.schedule, epochs=epochs))


ON_FEATURES = TopK(Schedule(30, 1e-3, 1e-2, 256, patience=5), candidates=4096)
ON_PIXELS = TopK(Schedule(20, 2e-5, 1e-3, 32, patience=4), candidates=1024, augment=True)
FROM_SCRATCH = TopK(
    Schedule(60, 3e-4, 1e-2, 32, patience=15), candidates=1024, augment=True, warm_start=False
)
RNN = Schedule(100, 3e-4, 1e-1, 32, patience=10)

VALIERIS_TILES = TopK(
    Schedule(100, 2e-5, 1e-3, 256, "adam", positive_weight=0.95, criterion="error"), warm_start=False
)
VALIERIS_RNN = Schedule(60, 5e-5, 1e-3, 256, "nesterov", positive_weight=0.9, criterion="error")
