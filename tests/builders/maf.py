"""MAF files as the GDC, cBioPortal and a minimal script write them."""

import pandas as pd

CLASSES = {
    "stop_gained": "Nonsense_Mutation",
    "frameshift_variant": "Frame_Shift_Del",
    "splice_donor_variant": "Splice_Site",
    "start_lost": "Translation_Start_Site",
    "missense_variant": "Missense_Mutation",
    "synonymous_variant": "Silent",
    "inframe_deletion": "In_Frame_Del",
    "intron_variant": "Intron",
}
DIALECTS = ("gdc", "cbioportal", "minimal")


def maf_frame(variants, build="GRCh37", prefix=""):
    rows = []
    for variant in variants:
        start, ref, alt = variant.pos, variant.ref, variant.alt
        if len(ref) != len(alt):
            start, ref, alt = start + (len(ref) > 1), ref[1:] or "-", alt[1:] or "-"
        rows.append(
            {
                "Hugo_Symbol": variant.gene,
                "NCBI_Build": build,
                "Chromosome": prefix + variant.chrom,
                "Start_Position": start,
                "End_Position": start + (1 if ref == "-" else len(ref) - 1),
                "Variant_Classification": CLASSES.get(variant.term, "Targeted_Region"),
                "Reference_Allele": ref,
                "Tumor_Seq_Allele1": ref,
                "Tumor_Seq_Allele2": alt,
                "Tumor_Sample_Barcode": variant.sample,
                "Mutation_Status": "Germline" if variant.germline else "Somatic",
                "t_depth": variant.ref_count + variant.alt_count,
                "t_ref_count": variant.ref_count,
                "t_alt_count": variant.alt_count,
                "Consequence": variant.term,
                "FILTER": variant.filter,
            }
        )
    return pd.DataFrame(rows)


def write_maf(path, variants, build="GRCh37", dialect="gdc", prefix=""):
    frame = maf_frame(variants, build, prefix)
    if dialect == "cbioportal":
        frame = frame.drop(columns="t_depth").iloc[:, ::-1]
    elif dialect == "minimal":
        frame = frame.drop(columns=["Consequence", "End_Position", "Tumor_Seq_Allele1", "t_depth"])
    preamble = "#version gdc-1.0.0\n#annotation.spec gdc-1.0.1-public\n" if dialect == "gdc" else ""
    path.write_text(preamble + frame.to_csv(sep="\t", index=False))
    return path
