import numpy as np
import pandas as pd
import pytest

from benchmarks.signature_accuracy import mixtures, simulate
from labels import GenoslideError, fit_signatures
from labels.signatures.catalogue import load_catalogue

NAMES = ["Signature_1", "Signature_3", "Signature_20"]
SPECTRA = simulate(mixtures(NAMES, 4, 3), 300)


def cosmic(assay, version="v2", build="GRCh37"):
    return load_catalogue(version, "SBS96", build, assay).signatures


def fitted(**options):
    return fit_signatures(**{"spectra": SPECTRA, "assay": "exome", "tissue": "stomach", **options})


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def test_the_assay_is_never_assumed():
    with pytest.raises(GenoslideError, match="--assay"):
        fit_signatures(spectra=SPECTRA)


def test_the_assay_and_the_build_choose_the_catalogue():
    exome, genome = (cosmic(assay).loc["Signature_20"] for assay in ("exome", "genome"))
    assert cosine(exome, genome) == pytest.approx(0.931, abs=0.001)
    assert not cosmic("exome", build="GRCh38").equals(cosmic("exome"))
    assert not fitted(genome="GRCh38").equals(fitted())


@pytest.mark.parametrize(
    ("name", "version"), [("2", "2"), ("2.0", "2"), ("COSMIC_v3.1", "3.1"), ("cosmic-v3.4-sbs", "3.4")]
)
def test_a_version_may_be_spelt_in_several_ways(name, version):
    assert load_catalogue(name, "SBS96", "GRCh37", "exome").version == version


@pytest.mark.parametrize(("version", "name"), [("v3.4", "Signature_20"), ("v2", "SBS20")])
def test_signature_20_and_sbs20_never_stand_in_for_each_other(version, name):
    with pytest.raises(GenoslideError, match=f"has no {name}"):
        fitted(catalogue=version, signature=[name])


@pytest.mark.parametrize(
    "tissue", ["breast", "Stomach", "ovary", "uterus", "colorectum", "prostate", "pancreas", "COAD"]
)
@pytest.mark.parametrize(("version", "pole"), [("v2", "Signature_10"), ("v3.1", "SBS10a")])
def test_each_tissue_has_a_short_list_in_both_versions(tissue, version, pole):
    names = set(fitted(tissue=tissue, catalogue=version)["signature"])
    assert pole in names
    assert 6 <= len(names) <= 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tissue": "brest"}, "Choose from bladder, breast"),
        ({"catalogue": "v9"}, "v9 has no SBS96"),
        ({"catalogue": "mine.tsv"}, "neither a file nor"),
        ({"catalogue": "v3.1-id"}, "spectra are SBS96 and the catalogue is ID83"),
        ({"method": "nnls"}, "Unknown method"),
        ({"catalogue": cosmic("exome").T.add_prefix("my ")}, "--tissue all"),
        ({"catalogue": cosmic("exome").T.assign(Signature_1=0)}, "Signature_1 is 0 in every class"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(GenoslideError, match=message):
        fitted(**options)


def test_a_shuffled_catalogue_gives_identical_activities(tmp_path):
    cosmic("exome").T.sample(frac=1, random_state=0).to_csv(tmp_path / "own.csv")
    pd.testing.assert_frame_equal(fitted(catalogue=tmp_path / "own.csv"), fitted())


def test_a_copy_of_the_genome_catalogue_is_renormalised_for_exomes():
    own = load_catalogue(cosmic("genome").T, "SBS96", "GRCh37", "exome")
    assert np.allclose(own.signatures, cosmic("exome"), atol=1e-5)


def test_an_unknown_catalogue_is_renormalised_only_when_told():
    own = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(96), 2).T, SPECTRA.index, ["A", "B"])
    as_given, converted = (load_catalogue(own, "SBS96", "GRCh37", "exome", form) for form in (None, "genome"))
    assert np.allclose(as_given.signatures.T, own)
    assert "--catalogue-assay" in as_given.note
    # Exomes are rich in CpG.
    assert (converted.signatures["G[C>T]G"] > 2 * own.loc["G[C>T]G"]).all()


def test_deconstructsigs_copy_of_cosmic_agrees_with_the_built_in_one(shared_data):
    own = fitted(catalogue=shared_data / "genomics/reference/cosmic_v2_signatures.txt.gz")
    assert np.allclose(own["fraction"], fitted()["fraction"], atol=0.01)
