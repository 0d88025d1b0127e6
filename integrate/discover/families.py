"""The features to test, in families: one for each kind of lesion and each table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from integrate.audit.annotations import Annotations
from integrate.audit.wording import finding
from integrate.discover.association import Features
from labels import Lesions

# Each kind of lesion, with the inputs that a tumour needs to be assessed for it.
LESIONS = {
    "mutation": ("mutations",),
    "biallelic_loss": ("mutations", "segments"),
    "deletion": ("segments",),
    "sv": ("sv",),
}
_MOST_PANELS = 20
_COUNTED = {"mutations": "mutation", "segments": "deletion", "sv": "sv"}


@dataclass(frozen=True)
class Family:
    """`values` has a row for each of `features` and a column for each row of `burdens`, indexed by tumour."""

    kind: str
    source: str
    features: pd.Index
    values: Features
    burdens: pd.DataFrame
    counted: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """For each burden, the (sample_id, gene) hits that are part of it."""

    def burdens_without(self, gene: str) -> pd.DataFrame:
        own = {
            source: self.burdens[source] - self.burdens.index.isin(hits["sample_id"][hits["gene"] == gene])
            for source, hits in self.counted.items()
        }
        return self.burdens.assign(**own)

    @property
    def binary(self) -> bool:
        return self.kind != "measurement"


def lesion_families(lesions: Lesions, tumours: pd.Index, min_carriers: int) -> Iterator[Family]:
    for kind, needs in LESIONS.items():
        if kind not in lesions.hits:
            continue
        assessed = tumours
        for source in needs:
            assessed = assessed.intersection(lesions.burden[source].index)
        column = assessed.get_indexer(pd.Index(lesions.hits[kind]["sample_id"]))
        row, genes = pd.factorize(lesions.hits[kind]["gene"][column >= 0], sort=True)
        values = csr_array((np.ones(len(row)), (row, column[column >= 0])), (len(genes), len(assessed)))
        common = np.bincount(row, minlength=len(genes)) >= min_carriers
        counted = {source: lesions.hits[_COUNTED[source]] for source in needs}
        yield Family(kind, "", genes[common], values[common], _burdens(lesions, assessed, needs), counted)


def table_families(
    table: Annotations, lesions: Lesions, tumours: pd.Index, min_carriers: int
) -> Iterator[Family]:
    numbers = table.numbers.loc[table.numbers.index.intersection(tumours).sort_values()]
    if numbers.size:
        values = numbers.to_numpy().T
        # A feature that is nearly constant, or nearly never measured, could only dilute the others.
        away_from_extremes = np.minimum(
            (values > np.fmin.reduce(values, axis=1)[:, None]).sum(axis=1),
            (values < np.fmax.reduce(values, axis=1)[:, None]).sum(axis=1),
        )
        varied = away_from_extremes >= min_carriers
        values = values if varied.all() else values[varied]
        yield Family(
            "measurement", table.name, numbers.columns[varied], values, _burdens(lesions, numbers.index)
        )
    listed = table.categories.index.intersection(tumours).sort_values()
    levels = {
        finding(column, value): has.astype(float).reindex(listed) for column, value, has in table.levels()
    }
    levels = {name: has for name, has in levels.items() if has.sum() >= min_carriers}
    if levels:
        yield Family(
            "category",
            table.name,
            pd.Index(list(levels)),
            np.array(list(levels.values())),
            _burdens(lesions, listed),
        )


def _burdens(lesions: Lesions, tumours: pd.Index, own: tuple[str, ...] = ()) -> pd.DataFrame:
    """Mutation burden, the count of the family's own kind of lesion, and a column for each gene panel.

    A tumour that was not sequenced takes the median burden, and a column that says so. Without the panels,
    a gene that only some have would follow whichever class was sequenced on those.
    """
    sources = [source for source in dict.fromkeys(["mutations", *own]) if source in lesions.burden]
    counts = pd.DataFrame({source: lesions.burden[source].reindex(tumours) for source in sources}, tumours)
    panels = lesions.panels.reindex(tumours, fill_value="")
    others = panels.value_counts().index[1:_MOST_PANELS]
    flags = {"unsequenced": counts.isna().any(axis=1)} | {f"on {name}": panels == name for name in others}
    return counts.fillna(counts.median()).fillna(0).assign(**flags)
