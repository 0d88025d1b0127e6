"""Segment files as each copy-number caller writes them."""

from typing import NamedTuple

from tests.builders.vcf import write_records


class Segment(NamedTuple):
    """1-based and inclusive; a minor copy number of None is unknown."""

    sample: str
    chrom: str
    start: int
    end: int
    total: int
    minor: int | None
    cell_fraction: float = 0.6


def profile(sample, total=2, minor=1, chrom="16"):
    """A profile that is not flat, with the given state on one chromosome from 5 to 80 Mb."""
    return [
        Segment(sample, "1", 1_000_001, 120_000_000, 3, 1),
        Segment(sample, chrom, 5_000_001, 80_000_000, total, minor),
    ]


# Each dialect's header and row. Those in ONE_TUMOUR have no sample column, and end their file names so.
LAYOUTS = {
    "facets": (
        "chrom seg nhet start end cf.em tcn.em lcn.em",
        "{chrom} 1 99 {start} {end} {cf} {total} {minor}",
    ),
    "facets_suite": (
        "ID chrom loc.start loc.end cf tcn lcn cf.em tcn.em lcn.em",
        "{sample}_hisens {chrom} {start} {end} 1 7 3 {cf} {total} {minor}",
    ),
    "gene_level": (
        "sample gene chrom gene_start gene_end seg_start seg_end tcn lcn mcn",
        "{sample} G {chrom} {start} {start} {start} {end} {total} {minor} {major}",
    ),
    "ascat": ("sample chr startpos endpos nMajor nMinor", "{sample} {chrom} {start} {end} {major} {minor}"),
    "ascat_ngs": ("", "1,{chrom},{start},{end},2,1,{total},{minor}"),
    "sequenza": ("chromosome start.pos end.pos CNt A B", "{chrom} {start} {end} {total} {major} {minor}"),
    "scarhrd": (
        "SampleID Chromosome Start_position End_position total_cn A_cn B_cn",
        "{sample} {chrom} {start} {end} {total} {minor} {major}",
    ),
    "purple": (
        "chromosome start end copyNumber baf minorAlleleCopyNumber",
        "{chrom} {start} {end} {total}.1300 0.5 {fraction}",
    ),
    "purple_old": ("#chromosome start end copyNumber actualBAF", "{chrom} {start} {end} {total}.05 {baf}"),
    "cnvkit": ("chromosome start end log2 cn cn1 cn2", "{chrom} {start0} {end} 0.1 {total} {major} {minor}"),
    "absolute": (
        "Sample Chromosome Start End Modal_HSCN_1 Modal_HSCN_2 Modal_Total_CN",
        "{sample} {chrom} {start} {end} {minor} {major} {total}",
    ),
}
ONE_TUMOUR = {
    "facets": "_hisens.cncf.txt",
    "ascat_ngs": ".copynumber.caveman.csv",
    "sequenza": "_segments.txt",
    "purple": ".purple.cnv.somatic.tsv",
    "purple_old": ".purple.cnv.tsv",
    "cnvkit": ".call.cns",
    "cnv_facets": ".vcf",
}
DIALECTS = (*LAYOUTS, "cnv_facets")


def write_segments(path, segments, dialect="ascat", prefix=""):
    """One file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if dialect == "cnv_facets":
        return _write_cnv_facets(path, segments, prefix)
    header, row = LAYOUTS[dialect]
    lines = [header] if header else []
    for s in segments:
        known = s.minor is not None
        values = s._asdict() | {
            "chrom": prefix + s.chrom,
            "start0": s.start - 1,
            "cf": s.cell_fraction,
            "minor": s.minor if known else "NA",
            "major": s.total - s.minor if known else "NA",
            "fraction": s.minor + 0.21 if known else "NA",
            "baf": 1 - s.minor / max(1, s.total) if known else 0,
        }
        lines.append(row.format(**values))
    path.write_text("\n".join(lines).replace(" ", "\t") + "\n")
    return path


def write_segment_folder(folder, segments, dialect, prefix=""):
    """A file for each tumour."""
    for sample in {segment.sample for segment in segments}:
        own = [segment for segment in segments if segment.sample == sample]
        write_segments(folder / (sample + ONE_TUMOUR.get(dialect, ".tsv")), own, dialect, prefix)
    return folder


def write_facets_out(path, purity):
    path.write_text(f"# INPUT PARAMETERS GIVEN\n# cval = 50\n\n# Purity = {purity}\n# Ploidy = 2.1\n")
    return path


def _write_cnv_facets(path, segments, prefix):
    meta = ["##purity=0.6", "##ploidy=2.1", '##INFO=<ID=TCN_EM,Number=1,Type=Integer,Description="Total">']
    records = [
        f"{s.chrom} {s.start + 1} . N <CNV> . {'neutral' if s.total == 2 else 'PASS'} END={s.end};"
        f"TCN_EM={s.total};LCN_EM={'.' if s.minor is None else s.minor};CF_EM={s.cell_fraction}"
        for s in segments
    ]
    return write_records(path, records, (), meta, build=None, prefix=prefix)
