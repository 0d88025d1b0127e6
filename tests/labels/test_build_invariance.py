"""However a cohort is written down, it gets the labels that the definition gives."""

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from labels.build import build_labels
from tests.builders import maf, segments, vcf
from tests.builders.variants import Locus, write_reference

LOF = ("nonsense", "frameshift", "splice", "start_lost")
tumours = st.lists(
    st.tuples(
        st.sets(st.sampled_from([*LOF, "missense"]), max_size=3),
        st.sampled_from([(1, 0), (2, 0), (2, 1), (4, 2), (3, 1), (2, None), None]),
    ),
    min_size=1,
    max_size=5,
)


def expected(kinds, state):
    count = len(kinds & set(LOF))
    minor = state and state[1]
    if not count:
        return "no_lof"
    if minor == 0:
        return "lof_loh"
    return "two_lof" if count > 1 else "loh_unknown" if minor is None else "monoallelic"


def write_calls(folder, variants, build, draw):
    for part in range(parts := draw(st.integers(1, 2))):
        own, prefix = variants[part::parts], draw(st.sampled_from(["", "chr"]))
        dialect = draw(st.sampled_from(maf.DIALECTS + vcf.CALLERS))
        if dialect in maf.DIALECTS and own:
            maf.write_maf(folder / f"{part}.maf", own, build, dialect, prefix)
        elif own:
            annotation = draw(st.sampled_from(["vep", "snpeff", None]))
            ending = ("snvs", "indels")[part] + draw(st.sampled_from([".vcf", ".vcf.gz"]))
            for sample in {variant.sample for variant in own}:
                calls = [variant for variant in own if variant.sample == sample]
                vcf.write_vcf(
                    folder / f"{sample}.{ending}", sample, calls, build, dialect, annotation, prefix
                )


# Each example writes and reads a cohort, which makes shrinking take minutes.
@settings(max_examples=30, phases=[Phase.generate])
@given(tumours, st.sampled_from(["GRCh37", "GRCh38"]), st.sampled_from(["CDH1", "PALB2"]), st.data())
def test_order_prefix_splitting_dialect_strand_and_build_change_no_label(
    tmp_path_factory, cohort, build, gene, data
):
    folder, locus = tmp_path_factory.mktemp("cohort"), Locus(gene, build)
    variants, rows = [], []
    for n, (kinds, state) in enumerate(cohort):
        variants += [getattr(locus, kind)(f"S{n}") for kind in ["silent", *sorted(kinds)]]
        rows += segments.profile(f"S{n}", *state) if state else []
    (folder / "calls").mkdir()
    write_calls(folder / "calls", data.draw(st.permutations(variants)), build, data.draw)
    rows, written = data.draw(st.permutations(rows)), []
    for part in range(parts := data.draw(st.integers(1, 2))):
        form = data.draw(st.sampled_from(segments.DIALECTS)), data.draw(st.sampled_from(["", "chr"]))
        if own := rows[part::parts]:
            written.append(segments.write_segment_folder(folder / f"segments{part}", own, *form))
    biomarker = folder / "marker.toml"
    biomarker.write_text(f'kind = "biallelic_mutation"\ngenes = ["{gene}"]\n')
    reference = write_reference(folder / "reference.fa", locus.gene)
    labels = build_labels(biomarker, mutations=folder / "calls", segments=written, reference=reference)
    assert labels["reason"].tolist() == [expected(*tumour) for tumour in cohort]
