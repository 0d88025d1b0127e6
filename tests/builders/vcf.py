"""Somatic VCF files as Mutect2, Strelka2, VarScan2 and SAGE write them, with VEP's or SnpEff's notes."""

import pysam

CALLERS = ("mutect2", "strelka2", "varscan2", "sage")
CONTIGS = {
    "GRCh37": {"13": 115169878, "16": 90354753, "17": 81195210},
    "GRCh38": {"13": 114364328, "16": 90338345, "17": 83257441},
}
CSQ = '##INFO=<ID=CSQ,Number=.,Type=String,Description="From VEP. Format: Allele|Consequence|SYMBOL|Feature">'
ANN = "##INFO=<ID=ANN,Number=.,Type=String,Description=\"Functional annotations: 'Allele | Annotation'\">"


def write_records(path, records, samples=("NORMAL", "TUMOR"), meta=(), build="GRCh37", prefix=""):
    """``records`` are lines with spaces between their fields. A path ending in .gz is also indexed."""
    contigs = [f"##contig=<ID={prefix}{name},length={n}>" for name, n in CONTIGS.get(build, {}).items()]
    names = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", *["FORMAT"] * bool(samples)]
    lines = ["##fileformat=VCFv4.2", *contigs, *meta, "\t".join([*names, *samples])]
    lines += [prefix + record.replace(" ", "\t") for record in records]
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = path.with_suffix("") if path.suffix == ".gz" else path
    plain.write_text("\n".join(lines) + "\n")
    if path != plain:
        pysam.tabix_index(str(plain), preset="vcf", force=True)
    return path


def write_vcf(path, sample, variants, build="GRCh37", caller="mutect2", annotation="vep", prefix=""):
    """Strelka2 and VarScan2 do not name the tumour, so the path should."""
    samples, meta = ["NORMAL", "TUMOR"], {"vep": [CSQ], "snpeff": [ANN], None: []}[annotation]
    if caller == "mutect2":
        samples, meta = [sample, "blood"], [*meta, f"##tumor_sample={sample}", "##normal_sample=blood"]
    elif caller == "sage":
        samples, meta = ["blood", sample], [*meta, "##sageVersion=3.4"]
    records = []
    for v in sorted(variants, key=lambda v: (v.chrom, v.pos)):
        keys, tumour = _genotype(caller, v, v.ref_count, v.alt_count)
        _, normal = _genotype(caller, v, *((25, 25) if v.germline else (50, 0)))
        info = [f"SS={1 if v.germline else 2}"] if caller == "varscan2" else []
        if annotation == "vep":
            info.append(f"CSQ={v.alt if len(v.ref) == len(v.alt) else v.alt[1:] or '-'}|{v.term}|{v.gene}|T1")
        elif annotation == "snpeff":
            info.append(f"ANN={v.alt}|{v.term}|HIGH|{v.gene}|G1|transcript|T1|protein_coding||||||||")
        columns = f"{tumour} {normal}" if caller == "mutect2" else f"{normal} {tumour}"
        records.append(
            f"{v.chrom} {v.pos} . {v.ref} {v.alt} . {v.filter} {';'.join(info) or '.'} {keys} {columns}"
        )
    return write_records(path, records, samples, meta, build, prefix)


def _genotype(caller, variant, ref, alt):
    call = "0/1" if alt else "0/0"
    if caller == "varscan2":
        return "GT:DP:RD:AD:FREQ", f"{call}:{ref + alt}:{ref}:{alt}:{100 * alt / (ref + alt):.2f}%"
    if caller != "strelka2":
        return "GT:AD:AF:DP", f"{call}:{ref},{alt}:{alt / (ref + alt):.3f}:{ref + alt}"
    if len(variant.ref) != len(variant.alt):
        return "DP:TAR:TIR", f"{ref + alt}:{ref},{ref + 3}:{alt},{alt + 1}"
    counts = {variant.ref: ref, variant.alt: alt}
    tiers = (f"{counts.get(base, 0)},{counts.get(base, 0) + 1}" for base in "ACGT")
    return "DP:AU:CU:GU:TU", ":".join([str(ref + alt), *tiers])
