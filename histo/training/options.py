"""The settings of a training run, checked against each other."""

from dataclasses import dataclass

from histo.models.names import ARCHITECTURES, PROTOCOLS
from labels.core.errors import UsageError

GROUPS = ("patient", "site")


@dataclass(frozen=True)
class TrainOptions:
    """Everything but the data that a run's results depend on."""

    architecture: str
    protocol: str
    group_by: str
    target: str | None
    include: tuple[str, ...]
    sensitivity: float | None
    folds: int
    epochs: int | None
    top_k: int
    seed: int

    def __post_init__(self) -> None:
        for option, value, known in (
            ("protocol", self.protocol, PROTOCOLS),
            ("architecture", self.architecture, ARCHITECTURES),
            ("group-by", self.group_by, GROUPS),
        ):
            if value not in known:
                raise UsageError(f"--{option} is {value}, but must be one of {', '.join(known)}.")
        demanded = PROTOCOLS[self.protocol].architecture
        if demanded not in (None, self.architecture):
            raise UsageError(f"--protocol {self.protocol} trains {demanded}.\nLeave --architecture out.")
        if self.target and demanded:
            raise UsageError(f"--protocol {self.protocol} learns labels.\nLeave --target out.")
        check_sensitivity(self.sensitivity)
        if not 4 <= self.folds <= 100:
            raise UsageError(f"--folds is {self.folds}, but must be from 4 to 100.")


def default_architecture(protocol: str) -> str:
    return (PROTOCOLS[protocol].architecture if protocol in PROTOCOLS else None) or "blend"


def check_sensitivity(sensitivity: float | None) -> None:
    if sensitivity is not None and not 0 < sensitivity <= 1:
        raise UsageError(f"--sensitivity is {sensitivity:g}.\nGive a fraction, such as 0.95 for 95%.")
