"""Gene models and locus sequences from LRG records, the source of the shipped gene table."""

import gzip
from pathlib import Path
from xml.etree import ElementTree

COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Record:
    """One LRG record, placed on one genome build."""

    def __init__(self, path: Path, build: str):
        with gzip.open(path) as stream:
            self.root = ElementTree.parse(stream).getroot()
        self.id = self.root.findtext("fixed_annotation/id")
        self.symbol = path.name.split(".")[0].split("_")[-1]
        mapping = next(
            mapping for mapping in self.root.iter("mapping") if mapping.get("coord_system").startswith(build)
        )
        self.chrom = mapping.get("other_name")
        self.span = mapping.find("mapping_span")
        self.forward = self.span.get("strand") == "1"
        self.transcript = self.root.find("fixed_annotation/transcript")

    def position(self, offset: int) -> int:
        for diff in self.span.iter("diff"):
            if int(diff.get("lrg_end")) < offset:
                sizes = [len(diff.get(f"{side}_sequence").strip("-")) for side in ("other", "lrg")]
                offset += sizes[0] - sizes[1]
        if self.forward:
            return int(self.span.get("other_start")) + offset - 1
        return int(self.span.get("other_end")) - offset + 1

    def interval(self, element) -> tuple[int, int]:
        place = element.find(f"coordinates[@coord_system='{self.id}']")
        low, high = sorted(self.position(int(place.get(side))) for side in ("start", "end"))
        return low, high

    @property
    def exons(self) -> list[tuple[int, int]]:
        return sorted(self.interval(exon) for exon in self.transcript.findall("exon"))

    @property
    def cds(self) -> tuple[int, int]:
        return self.interval(self.transcript.find("coding_region"))

    @property
    def protein(self) -> str:
        return self.transcript.findtext("coding_region/translation/sequence")

    def fasta(self) -> str:
        """The build's own sequence over the record, named by its region."""
        bases = list(self.root.findtext("fixed_annotation/sequence"))
        for diff in self.span.iter("diff"):
            if diff.get("type") != "mismatch":
                raise NotImplementedError(f"{self.id} differs from this build by an indel")
            bases[int(diff.get("lrg_start")) - 1 : int(diff.get("lrg_end"))] = diff.get("other_sequence")
        sequence = "".join(bases)
        if not self.forward:
            sequence = sequence.translate(COMPLEMENT)[::-1]
        region = f"{self.chrom}:{self.span.get('other_start')}-{self.span.get('other_end')}"
        return f">{region}\n{sequence}\n"


def records(shared_data: Path, build: str) -> list[Record]:
    folder = shared_data / "genomics" / "reference" / "lrg"
    return [Record(path, build) for path in sorted(folder.glob("*.xml.gz"))]
