"""One vocabulary for what a variant does, whichever annotator named it."""

import re
from functools import cache

# From most to least severe: each class's Sequence Ontology terms, then its MAF classes.
_NAMES = {
    "splice_site": "splice_acceptor_variant splice_donor_variant transcript_ablation"
    " exon_loss_variant splicing",
    "nonsense": "stop_gained nonsense_mutation stopgain",
    "frameshift": "frameshift_variant frame_shift_del frame_shift_ins frameshift_deletion"
    " frameshift_insertion frameshift_substitution frameshift_truncation frameshift_elongation",
    "start_lost": "initiator_codon_variant translation_start_site start_codon_snp start_codon_del"
    " start_codon_ins start_codon_dnp start_codon_onp startloss",
    "stop_lost": "nonstop_mutation stop_codon_del stop_codon_ins stoploss",
    "inframe": "inframe_insertion inframe_deletion disruptive_inframe_insertion"
    " disruptive_inframe_deletion conservative_inframe_insertion conservative_inframe_deletion"
    " protein_altering_variant in_frame_del in_frame_ins nonframeshift_deletion"
    " nonframeshift_insertion nonframeshift_substitution",
    "missense": "missense_variant rare_amino_acid_variant missense_mutation nonsynonymous_snv",
    "splice_region": "splice_region_variant splice_donor_5th_base_variant"
    " splice_donor_region_variant splice_polypyrimidine_tract_variant",
    "silent": "synonymous_variant stop_retained_variant start_retained_variant synonymous_snv",
    "utr": "5_prime_utr_variant 3_prime_utr_variant 5'utr 3'utr de_novo_start_inframe"
    " de_novo_start_outofframe 5_prime_utr_premature_start_codon_gain_variant",
    "intron": "intron_variant",
    "flank": "upstream_gene_variant downstream_gene_variant 5'flank 3'flank",
    "other": "intergenic_variant intergenic_region igr rna lincrna non_coding_transcript_variant"
    " non_coding_transcript_exon_variant mature_mirna_variant regulatory_region_variant"
    " tf_binding_site_variant intragenic_variant fusion",
    "unknown": "",
}
CONSEQUENCES = tuple(_NAMES)
LOSS_OF_FUNCTION = ("nonsense", "frameshift", "splice_site", "start_lost")
PROTEIN_CHANGING = (*LOSS_OF_FUNCTION, "stop_lost", "inframe", "missense")
# What cBioPortal strips from a MAF; it keeps splice regions and promoter calls.
STRIPPED = ("silent", "utr", "intron")

SEVERITY = {consequence: rank for rank, consequence in enumerate(CONSEQUENCES)}
_CLASS_OF = {name: kind for kind, names in _NAMES.items() for name in (kind, *names.split())}

_THREE_LETTER = "Ala Arg Asn Asp Cys Gln Glu Gly His Ile Leu Lys Met Phe Pro Ser Thr Trp Tyr Val Ter"
_ONE_LETTER = dict(zip(_THREE_LETTER.split(), "ARNDCQEGHILKMFPSTWYV*", strict=True))
_RESIDUE = re.compile("|".join(_ONE_LETTER))


@cache
def classify(terms: str) -> str:
    """The most severe class among a list of terms or a MAF class; ``unknown`` if none is known."""
    names = (name.strip().replace(" ", "_") for name in re.split(r"[&,;+]", terms.lower()))
    return min((_CLASS_OF.get(name, "unknown") for name in names), key=SEVERITY.__getitem__)


def short_hgvs(name: str) -> str:
    """An HGVS name without its transcript, and with one letter a residue."""
    name = name.rpartition(":")[2].replace("%3D", "=").strip()
    if not name.startswith("p."):
        return name
    return _RESIDUE.sub(lambda residue: _ONE_LETTER[residue[0]], re.sub(r"[()]", "", name))
