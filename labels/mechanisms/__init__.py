"""The ways in which a tumour can lose a gene, one module each."""
